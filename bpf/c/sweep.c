// SPDX-License-Identifier: MIT OR GPL-2.0
// Reads the usage of every memory cgroup in a few system calls. It is attached
// to nothing: userspace runs it until the walk is done.
#include "cgroup.h"

#define STEPS 512

struct usage {
	u64 id;
	u64 pages;
};

// The walk holds no reference, so a cgroup may be freed under it. Every read is
// a checked one, and the caller bounds the runs: the worst case is a short or
// wrong batch, which is why usages only say which files to read.
struct walk {
	u64 root;
	u64 at;
	u32 leaving;
	u32 done;
	u64 count;
	struct usage usages[STEPS];
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, u32);
	__type(value, struct walk);
} walks SEC(".maps");

static __always_inline struct walk *the_walk(void)
{
	u32 zero = 0;
	return bpf_map_lookup_elem(&walks, &zero);
}

static __always_inline u64 css_of_sibling(u64 link)
{
	return link - bpf_core_field_offset(struct cgroup_subsys_state, sibling);
}

// step makes one move of a pre-order walk, and returns 0 at its end.
__noinline int step(void)
{
	struct walk *walk = the_walk();
	if (!walk || !walk->at)
		return 0;
	struct cgroup_subsys_state *css = (void *)walk->at;
	if (!walk->leaving) {
		struct usage *usage = &walk->usages[walk->count++ % STEPS];
		usage->id = cgroup_id(css);
		usage->pages = BPF_CORE_READ((struct mem_cgroup *)css, memory.usage.counter);
		u64 children = address_of(css, children), first = read_word(children);
		if (first != children) {
			walk->at = css_of_sibling(first);
			return usage->id != 0;
		}
	}
	if (walk->at == walk->root)
		return 0;
	struct cgroup_subsys_state *parent = BPF_CORE_READ(css, parent);
	u64 next = read_word(address_of(css, sibling));
	walk->leaving = next == address_of(parent, children);
	walk->at = walk->leaving ? (u64)parent : css_of_sibling(next);
	return next != 0;
}

SEC("raw_tp/sweep")
int sweep(u64 *ctx)
{
	struct walk *walk = the_walk();
	if (!walk)
		return 0;
	u64 restart = ctx[0];
	if (restart) {
		struct cgroup_subsys_state *own = memory_css((void *)bpf_get_current_task());
		walk->root = walk->at = climb((u64)own, BPF_CORE_READ(own, cgroup, level));
		walk->leaving = 0;
	}
	walk->count = 0;
	walk->done = 1;
	for (u32 i = 0; i < STEPS; i++)
		if (!step())
			return 0;
	walk->done = 0;
	return 0;
}
