// SPDX-License-Identifier: MIT OR GPL-2.0
// Samples the stacks on which a few armed cgroups are charged for memory.
//
// The kernel charges a batch of 32 or 64 pages at a time, and hands them out from a per-CPU stock.
// So the hook runs once for each batch, and sees the stack of the page that found the stock empty.
#include "charges.h"
#include "cgroup.h"

#define BPF_F_USER_STACK (1 << 8)
#define BPF_MAP_TYPE_PROG_ARRAY 3
#define SMALLEST_BATCH 32
#define LARGEST_BATCH 64
// A slot's sampling rate halves for each this many samples that it is over its allowance.
#define SAMPLES_PER_HALVING 32
#define MAX_HALVINGS 20
#define MAX_LEVELS 32
#define MATCH_BITS 10

// A kprobe has its arguments in these words of its context.
const volatile u32 is_kprobe, counter_argument, pages_argument;
// Where a task's user registers are, from the bottom of its kernel stack, and three of them by their word.
// An architecture without a link register has 0 for it.
const volatile u32 registers_offset, ip_word, sp_word, link_word;

// The unwinder's own pid. It has no use for its own stacks.
const volatile u32 unwinder_pid;

// The slots of each armed cgroup, as bits.
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, SLOTS);
	__type(key, u64);
	__type(value, u64);
} armed SEC(".maps");

// Return addresses that only a fill of the page cache has on its kernel stack. Userspace learns them from the first samples.
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 32);
	__type(key, u64);
	__type(value, u8);
} cache_callers SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 1 << 18);
} samples SEC(".maps");

// Only the unwinder has these two: its library's way in, and the word that the library passes on with the stack.
struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, 1);
	__type(key, u32);
	__type(value, u32);
} unwinder SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, u32);
	__type(value, u64);
} sample_id SEC(".maps");

#include "charges.release.h"

// matches remembers the slots of each page counter, so that a neighbour pays for one comparison. An entry is
// the counter's address mixed with the salt, above a byte of slots. Userspace changes the salt to void them all.
u64 matches[1 << MATCH_BITS];
u64 salt __attribute__((aligned(64)));
// While this is set, the unwinder's program takes the samples in place of the daemon's.
u64 handed_over;

// Userspace writes allowed, and the program the rest. Neighbours read none of their cache lines.
u64 allowed[SLOTS] __attribute__((aligned(64)));
u64 taken[SLOTS] __attribute__((aligned(64)));
u64 cache_pages[SLOTS] __attribute__((aligned(64)));

// This keeps the record's type in the object, for the Go side.
const struct charge *unused_charge __attribute__((unused));

static __always_inline u64 css_of(u64 counter)
{
	return counter - bpf_core_field_offset(struct mem_cgroup, memory);
}

// find_slots is 0 for the counters of swap, kernel memory and huge pages, which pass through the same function.
static __always_inline u64 find_slots(u64 counter)
{
	struct cgroup_subsys_state *css = (void *)css_of(counter);
	struct cgroup___charges *cgroup = (void *)BPF_CORE_READ(css, cgroup);
	u32 subsys = bpf_core_enum_value(enum cgroup_subsys_id, memory_cgrp_id);
	if (read_word(address_of(cgroup, subsys) + subsys * sizeof(void *)) != (u64)css)
		return 0;
	u64 slots = 0;
	for (u32 i = 0; i < MAX_LEVELS && css; i++) {
		u64 id = cgroup_id(css), *found = bpf_map_lookup_elem(&armed, &id);
		if (found)
			slots |= *found;
		css = BPF_CORE_READ(css, parent);
	}
	return slots & 0xff;
}

static __always_inline u64 slots_of(u64 counter)
{
	u64 tag = (counter ^ salt) << 8;
	u64 *match = &matches[counter * 0x9e3779b97f4a7c15ULL >> (64 - MATCH_BITS)];
	u64 slots = *(volatile u64 *)match ^ tag;
	if (slots <= 0xff)
		return slots;
	slots = find_slots(counter);
	*match = tag | slots;
	return slots;
}

// weigh chooses charges at random by their size. It returns how many pages a chosen one stands for, and otherwise 0.
static __always_inline u64 weigh(u32 slot, u64 pages)
{
	s64 over = taken[slot] - allowed[slot];
	u64 halvings = over > 0 ? (u64)over / SAMPLES_PER_HALVING : 0;
	u64 period = (u64)SMALLEST_BATCH << (halvings < MAX_HALVINGS ? halvings : MAX_HALVINGS);
	if (pages >= period)
		return pages;
	return (bpf_get_prandom_u32() & (period - 1)) < pages ? period : 0;
}

// At its limit a cgroup is refused a batch for every page that it takes, and is then charged for the one page.
static __always_inline int will_be_refused(u64 address, u64 pages)
{
	struct page_counter *counter = (void *)address;
	for (u32 i = 0; i < MAX_LEVELS && counter; i++) {
		if (BPF_CORE_READ(counter, usage.counter) + pages > BPF_CORE_READ(counter, max))
			return 1;
		counter = BPF_CORE_READ((struct page_counter___charges *)counter, parent);
	}
	return 0;
}

static __always_inline int fills_cache(u64 *frames)
{
#pragma unroll
	for (u32 i = 0; i < KERNEL_FRAMES; i++)
		if (bpf_map_lookup_elem(&cache_callers, &frames[i]))
			return 1;
	return 0;
}

static __always_inline void describe_process(struct charge *charge, struct task_struct *task)
{
	struct task_struct *leader = BPF_CORE_READ(task, group_leader);
	struct pid *pid = BPF_CORE_READ(leader, thread_pid);
	u32 level = BPF_CORE_READ(pid, level);
#pragma unroll
	for (u32 i = 0; i < PID_LEVELS; i++) {
		struct upid *number = (void *)(address_of(pid, numbers) + i * bpf_core_type_size(struct upid));
		charge->pids[i] = i <= level ? BPF_CORE_READ(number, nr) : 0;
	}
	charge->tid = bpf_get_current_pid_tgid();
	charge->faults = BPF_CORE_READ((struct task_struct___charges *)task, min_flt);
	charge->start_ns = BPF_CORE_READ(leader, start_boottime);
	struct mm_struct___charges *mm = (void *)BPF_CORE_READ(task, mm);
	charge->stack_start = BPF_CORE_READ(mm, start_stack);
	bpf_core_read(charge->comm, sizeof(charge->comm), &leader->comm);
	bpf_get_current_comm(charge->thread_comm, sizeof(charge->thread_comm));
}

// A walk by frame pointers skips the caller of a function that makes no frame, such as memset. That caller
// is the one that matters, so the place where its address would be is copied too.
static __always_inline void copy_link(struct charge *charge, struct task_struct *task)
{
	charge->link = charge->before_link = charge->stack_pointer = 0;
	u64 registers = (u64)BPF_CORE_READ((struct task_struct___charges *)task, stack) + registers_offset;
	// Kernels that are built for Intel's FRED keep two words free above the registers.
	if (read_word(registers + ip_word * 8) != charge->user_frames[0])
		registers -= 16;
	if (read_word(registers + ip_word * 8) != charge->user_frames[0])
		return;
	charge->stack_pointer = read_word(registers + sp_word * 8);
	if (link_word)
		charge->link = read_word(registers + link_word * 8);
	else
		bpf_probe_read_user(&charge->link, 8, (void *)charge->stack_pointer);
	bpf_probe_read_user(&charge->before_link, 8, (void *)(charge->link - 8));
}

// sample returns the id of the sample that it took, or 0.
static __always_inline u64 sample(void *ctx)
{
	u64 arguments[2];
	if (is_kprobe) {
		arguments[0] = argument(ctx, counter_argument);
		arguments[1] = argument(ctx, pages_argument);
	} else {
		bpf_probe_read_kernel(arguments, sizeof(arguments), ctx);
	}
	u64 counter = arguments[0], pages = arguments[1], slots = slots_of(counter);
	if (!slots)
		return 0;

	// Slots that see the same charge share the allowance of the first.
	u32 slot = 0;
	while (slot < SLOTS - 1 && !(slots >> slot & 1))
		slot++;
	u64 weight = weigh(slot & (SLOTS - 1), pages);
	if (!weight)
		return 0;
	// An interrupt or a kernel thread can charge a cgroup too, and then the user stack is a stranger's.
	struct task_struct *task = (void *)bpf_get_current_task();
	if ((u64)memory_css(task) != css_of(counter) || will_be_refused(counter, pages))
		return 0;

	u64 kernel_frames[KERNEL_FRAMES];
	bpf_get_stack(ctx, kernel_frames, sizeof(kernel_frames), 0);
	if (fills_cache(kernel_frames)) {
#pragma unroll
		for (u32 i = 0; i < SLOTS; i++)
			__sync_fetch_and_add(&cache_pages[i], weight * (slots >> i & 1));
		return 0;
	}

	__sync_fetch_and_add(&taken[slot & (SLOTS - 1)], 1);
	struct charge *charge = bpf_ringbuf_reserve(&samples, sizeof(*charge), 0);
	if (!charge)
		return 0;
	charge->pages = weight;
	charge->slots = slots;
	charge->huge = pages > LARGEST_BATCH;
	__builtin_memcpy(charge->kernel_frames, kernel_frames, sizeof(kernel_frames));
	bpf_get_stack(ctx, charge->user_frames, sizeof(charge->user_frames), BPF_F_USER_STACK);
	describe_process(charge, task);
	copy_link(charge, task);
	locate(charge, ctx, task);
	u64 id = charge->id = bpf_ktime_get_ns() ^ (u64)charge->tid << 40;
	// The reader comes by a few times a second: waking it would cost the workload.
	bpf_ringbuf_submit(charge, BPF_RB_NO_WAKEUP);
	return id;
}

SEC("fentry/page_counter_try_charge")
int charging(void *ctx)
{
	if (!handed_over)
		sample(ctx);
	return 0;
}

// The unwinder loads this one with the daemon's maps. Only a kprobe can call its library's programs.
SEC("kprobe/page_counter_try_charge")
int unwinding(void *ctx)
{
	u64 id = handed_over ? sample(ctx) : 0;
	if (!id || bpf_get_current_pid_tgid() >> 32 == unwinder_pid)
		return 0;
	u32 first = 0;
	u64 *passed = bpf_map_lookup_elem(&sample_id, &first);
	if (passed) {
		*passed = id;
		bpf_tail_call(ctx, &unwinder, 0);
	}
	return 0;
}
