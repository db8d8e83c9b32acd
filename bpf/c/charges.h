// SPDX-License-Identifier: MIT OR GPL-2.0
// The record of one sampled charge, and the kernel's fields that only charges.c reads.
#pragma once
#include "kernel.h"

#define SLOTS 8
#define KERNEL_FRAMES 12
#define USER_FRAMES 64
#define PID_LEVELS 4

struct charge {
	u64 pages;
	// The thread's minor faults so far.
	u64 faults;
	// With its pids, these two tell a process from one that reuses the pid, and from what it was before an exec.
	u64 start_ns, stack_start;
	// Where a function that makes no frame has its return address, the code before that address, and the stack pointer.
	u64 link, before_link, stack_pointer;
	// The process's pid in each namespace, the host's first.
	u32 pids[PID_LEVELS];
	u32 tid;
	// A bit for each slot whose cgroup is the charged one or above it.
	u16 slots;
	u16 huge;
	char comm[16];
	u64 kernel_frames[KERNEL_FRAMES];
	u64 user_frames[USER_FRAMES];
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct page_counter___charges { struct page_counter *parent; };
struct cgroup___charges { struct cgroup_subsys_state *subsys[1]; };
struct mm_struct___charges { unsigned long start_stack; };
struct task_struct___charges { void *stack; unsigned long min_flt; };

#pragma clang attribute pop
