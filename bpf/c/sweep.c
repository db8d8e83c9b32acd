// SPDX-License-Identifier: MIT OR GPL-2.0
// Reads the usage of memory cgroups by their addresses, and finds the addresses
// of new ones. The programs are attached to nothing: userspace runs them.
//
// They hold no reference, so a cgroup may be freed under them. Every read is a
// checked one, and a serial number, which the kernel never uses twice, tells
// whether an address still holds the same cgroup.
#include "cgroup.h"

#define BATCH 512
#define CSS_ONLINE (1 << 1)

struct cgroup_subsys_state___serial {
	unsigned int flags;
	u64 serial_nr;
} __attribute__((preserve_access_index));

struct reading {
	u64 address;
	// serial is 0 from read_usages unless the cgroup is online.
	u64 serial;
	// find_root and list_children set id. read_usages sets the other two.
	u64 id;
	u64 pages;
	u64 newest_child_serial;
};

enum listing { LISTING_MORE, LISTING_DONE, LISTING_DISTURBED };

struct batch {
	u64 count;
	// A listing goes from a parent's newest child to the first with a serial of at most after.
	u64 parent;
	u64 after;
	// These say where it has got to. link is 0 at its start.
	u64 link;
	u64 last_serial;
	struct reading readings[BATCH];
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, u32);
	__type(value, struct batch);
} batches SEC(".maps");

static __always_inline struct batch *the_batch(void)
{
	u32 zero = 0;
	return bpf_map_lookup_elem(&batches, &zero);
}

static __always_inline u64 children_of(u64 css)
{
	return address_of((struct cgroup_subsys_state *)css, children);
}

static __always_inline u64 previous_link(u64 link)
{
	return read_word(link + sizeof(void *));
}

static __always_inline u64 css_of_sibling(u64 link)
{
	return link - bpf_core_field_offset(struct cgroup_subsys_state, sibling);
}

static __always_inline u64 serial_of(u64 css)
{
	return BPF_CORE_READ((struct cgroup_subsys_state___serial *)css, serial_nr);
}

static __always_inline int is_online(u64 css)
{
	return BPF_CORE_READ((struct cgroup_subsys_state___serial *)css, flags) & CSS_ONLINE;
}

static __always_inline void add(struct batch *batch, u64 css, u64 serial)
{
	struct reading *reading = &batch->readings[batch->count++ % BATCH];
	reading->address = css;
	reading->serial = serial;
	reading->id = cgroup_id((void *)css);
}

SEC("raw_tp/sweep")
int find_root(void *ctx)
{
	struct batch *batch = the_batch();
	if (!batch)
		return 0;
	struct cgroup_subsys_state *own = memory_css((void *)bpf_get_current_task());
	u64 root = climb((u64)own, BPF_CORE_READ(own, cgroup, level));
	batch->count = 0;
	add(batch, root, serial_of(root));
	return 0;
}

__noinline int read_usage(u64 index)
{
	struct batch *batch = the_batch();
	if (!batch || index >= batch->count)
		return 0;
	struct reading *reading = &batch->readings[index % BATCH];
	u64 css = reading->address, newest = previous_link(children_of(css));
	reading->newest_child_serial = newest == children_of(css) ? 0 : serial_of(css_of_sibling(newest));
	reading->pages = BPF_CORE_READ((struct mem_cgroup *)css, memory.usage.counter);
	// This comes last: a cgroup that is still there was there for the reads above.
	reading->serial = is_online(css) ? serial_of(css) : 0;
	return 1;
}

SEC("raw_tp/sweep")
int read_usages(void *ctx)
{
	for (u32 i = 0; i < BATCH; i++)
		if (!read_usage(i))
			break;
	return 0;
}

// The kernel keeps children in the order of their serial numbers. A removed one
// stays among them for as long as any page is charged to it.
__noinline int list_child(void)
{
	struct batch *batch = the_batch();
	if (!batch)
		return LISTING_DISTURBED;
	u64 head = children_of(batch->parent), link = previous_link(batch->link ?: head);
	if (link == head)
		return LISTING_DONE;
	u64 css = css_of_sibling(link), serial = serial_of(css);
	if ((u64)BPF_CORE_READ((struct cgroup_subsys_state *)css, parent) != batch->parent ||
	    (batch->link && serial >= batch->last_serial))
		return LISTING_DISTURBED;
	if (serial <= batch->after)
		return LISTING_DONE;
	// Cgroups are made one at a time, so only the newest can be on its way to being online.
	if (!batch->link || is_online(css))
		add(batch, css, serial);
	batch->link = link;
	batch->last_serial = serial;
	return LISTING_MORE;
}

SEC("raw_tp/sweep")
int list_children(void *ctx)
{
	for (u32 i = 0; i < BATCH; i++) {
		int state = list_child();
		if (state != LISTING_MORE)
			return state;
	}
	return LISTING_MORE;
}
