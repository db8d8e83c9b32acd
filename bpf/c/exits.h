// SPDX-License-Identifier: MIT OR GPL-2.0
// One record for each process that ends with signs of having run out of memory. The daemon judges them.
#pragma once
#include "refusals.h"
#include "v8.h"

// HotSpot exits with this status under -XX:+ExitOnOutOfMemoryError. Its last words are then still just below the top of its stack.
#define JVM_GAVE_UP (3 << 8)
#define COUNTERS_EXCERPT_SIZE (32 * 1024)
// This is the size of the kernel's stacks before Linux 5.15, which has a helper that needs none.
#define KERNEL_STACK_SIZE (16 * 1024)

struct pt_regs { unsigned long sp; } __attribute__((preserve_access_index));
enum bpf_func_id___regs { BPF_FUNC_task_pt_regs___regs };

static __always_inline u64 user_stack_top(struct task_struct___end *task)
{
	struct pt_regs *saved = BPF_CORE_READ(task, stack) + KERNEL_STACK_SIZE - bpf_core_type_size(struct pt_regs);
	if (bpf_core_enum_value_exists(enum bpf_func_id___regs, BPF_FUNC_task_pt_regs___regs))
		saved = (void *)bpf_task_pt_regs(bpf_get_current_task_btf());
	return BPF_CORE_READ(saved, sp) & ~7ULL;
}

// submit_with sends the draft and, after it, some of the process's memory. A piece that is not in memory reads as zeros.
static __always_inline void submit_with(struct header *header, u64 address, const u64 size)
{
	void *record = crowds_out_kills(header) ? NULL : bpf_ringbuf_reserve(&ring, SIGNAL_DRAFT_SIZE + size, 0);
	if (!record) {
		count_loss(header);
		return;
	}
	bpf_probe_read_kernel(record, SIGNAL_DRAFT_SIZE, header);
#pragma unroll
	for (u64 at = 0; at < size; at += size / 8)
		bpf_probe_read_user(record + SIGNAL_DRAFT_SIZE + at, size / 8, (void *)address + at);
	bpf_ringbuf_submit(record, BPF_RB_FORCE_WAKEUP);
}

// A shell and a JVM exit with these when they are interrupted or told to stop.
static __always_inline int is_failure(u32 code)
{
	return is_among(code, CRASH_SIGNALS) || (code >> 8 && code >> 8 != 130 && code >> 8 != 143);
}

// take_refusal adds the refusal that the process dies of, if there is one. Only one of its threads can take it.
__noinline int take_refusal(u32 code)
{
	struct process_key key = key_of((void *)bpf_get_current_task());
	struct refusal *refusal = bpf_map_lookup_elem(&refusals, &key);
	struct header *header = header_of(EXIT_DRAFT);
	struct refusal_entry *entry = header ? next_entry(EXIT_DRAFT, header) : NULL;
	if (!refusal || !entry)
		return 0;
	int fatal = is_failure(code) && (refusal->signal == code || came_just_before(refusal));
	*entry = refusal->entry;
	if (bpf_map_delete_elem(&refusals, &key) || !fatal)
		return 0;
	header->size += sizeof(*entry);
	return 1;
}

// take_jvm copies the words of a JVM, and is 0 for any other process.
static __always_inline int take_jvm(struct task_struct *task, u64 words[JVM_WORDS])
{
	u32 pid = node_pid(task);
	struct jvm *jvm = bpf_map_lookup_elem(&jvms, &pid);
	if (!jvm)
		return 0;
	int same = jvm->start_ticks == start_ticks_of(task);
#pragma unroll
	for (u32 i = 0; i < JVM_WORDS; i++)
		words[i] = read_jvm_word(pid, i);
	return !bpf_map_delete_elem(&jvms, &pid) && same;
}

static __always_inline int has_run_out(u64 words[JVM_WORDS])
{
	u32 any = 0;
#pragma unroll
	for (u32 i = 0; i < TELLING_WORDS; i++)
		any |= words[i];
	return any != 0;
}

// Entry of do_group_exit(code), where the process still has its memory. The thread that
// exits or crashes brings the code, as wait(2) gives it, and the others then come with SIGKILL.
SEC("fentry/do_group_exit")
int process_ending(void *ctx)
{
	struct task_struct *task = (void *)bpf_get_current_task();
	struct signal_struct___end *signal = signal_of(task);
	u32 code = argument(ctx, first_argument);
	if (code == SIGKILL && BPF_CORE_READ(signal, group_exit_code) != SIGKILL)
		return 0;
	struct header *header = begin(EXIT_DRAFT, RECORD_EXIT);
	struct exit_entry *entry = header ? next_entry(EXIT_DRAFT, header) : NULL;
	if (!entry)
		return 0;
	*entry = (struct exit_entry){.tag = ENTRY_EXIT, .code = code};
	header->size += sizeof(*entry);

	u64 top = user_stack_top((void *)task);
	if (!take_jvm(task, entry->jvm_words))
		entry->excerpt = is_among(code, CRASH_SIGNALS) && stack_has_marker(top) ? EXCERPT_V8_STACK : EXCERPT_NONE;
	else if (has_run_out(entry->jvm_words))
		entry->excerpt = EXCERPT_JVM_COUNTERS;
	else if (code == JVM_GAVE_UP)
		entry->excerpt = EXCERPT_JVM_STACK;
	if ((!take_refusal(code) && !entry->excerpt) || !in_node((u64)task))
		return 0;

	struct mm_struct___end *mm = (void *)BPF_CORE_READ(task, mm);
	entry->peak_rss_pages = BPF_CORE_READ(mm, hiwater_rss);
	entry->threads = BPF_CORE_READ(task, signal, live.counter);
	if (entry->excerpt == EXCERPT_V8_STACK && with_cmdlines)
		add_node_options((u64)task);
	add_task(EXIT_DRAFT, (u64)task, ENTRY_VICTIM, 1);
	if (entry->excerpt == EXCERPT_NONE)
		submit(header, SIGNAL_DRAFT_SIZE);
	else if (entry->excerpt == EXCERPT_JVM_COUNTERS)
		submit_with(header, entry->jvm_words[JVM_WORDS - 1], COUNTERS_EXCERPT_SIZE);
	else
		submit_with(header, entry->excerpt == EXCERPT_V8_STACK ? top : top - STACK_EXCERPT_SIZE, STACK_EXCERPT_SIZE);
	return 0;
}
