// SPDX-License-Identifier: MIT OR GPL-2.0
// What the programs on signals, refusals and exits share: how they name a process, and the kernel types that only they read.
#pragma once
#include "ring.h"

#define SECOND 1000000000ULL

// These numbers are the same on amd64 and arm64.
enum { SIGILL = 4, SIGTRAP, SIGABRT, SIGBUS, SIGKILL = 9, SIGSEGV = 11, SIGTERM = 15 };
// An abort can end in any of these. A container's init does not get its own SIGABRT, and the C library then makes it fault.
#define CRASH_SIGNALS (1 << SIGILL | 1 << SIGTRAP | 1 << SIGABRT | 1 << SIGBUS | 1 << SIGSEGV)

static __always_inline int is_among(u64 signal, u32 set)
{
	return signal < 32 && (set >> signal & 1);
}

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct rlimit { unsigned long rlim_cur; };
struct signal_struct___end {
	int group_exit_code;
	unsigned int is_child_subreaper : 1;
	struct rlimit rlim[1];
	struct mm_struct *oom_mm;
};
struct sched_entity { u64 sum_exec_runtime; };
struct sched_info { unsigned long long run_delay; };
struct task_io_accounting { u64 read_bytes; };
struct task_struct___end {
	unsigned long nvcsw;
	struct task_io_accounting ioac;
	void *stack;
	struct sched_entity se;
	struct sched_info sched_info;
};
struct mm_struct___end {
	int map_count;
	unsigned long hiwater_rss, total_vm, data_vm;
};
#pragma clang attribute pop

static __always_inline struct signal_struct___end *signal_of(struct task_struct *task)
{
	return (void *)BPF_CORE_READ(task, signal);
}
