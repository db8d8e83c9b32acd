// SPDX-License-Identifier: MIT OR GPL-2.0
// The records of a sampled charge and of its release, and the kernel's fields that only charges.c reads.
#pragma once
#include "kernel.h"

#define SLOTS 8
#define KERNEL_FRAMES 12
#define USER_FRAMES 64
#define PID_LEVELS 4

struct charge {
	// The unwinder gives this back with the stack.
	u64 id;
	u64 pages;
	// The address space, and the page whose fault was charged, or 0.
	u64 mm, address;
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
	u8 huge, in_malloc_heap;
	char comm[16], thread_comm[16];
	u64 kernel_frames[KERNEL_FRAMES];
	u64 user_frames[USER_FRAMES];
};

// A range of an address space was unmapped or, with moved_to, moved. Its size tells this record from a charge.
struct release {
	u64 mm, start, end, moved_to;
	u64 exited;
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct page_counter___charges { struct page_counter *parent; };
struct cgroup___charges { struct cgroup_subsys_state *subsys[1]; };
struct mm_struct___charges { atomic_t mm_users; unsigned long start_brk, brk, start_stack; };
struct vm_area_struct { unsigned long vm_start, vm_end; struct mm_struct *vm_mm; };
struct vm_fault { struct vm_area_struct *vma; unsigned long address; };
// From Linux 6.15.
struct pagetable_move_control { struct vm_area_struct *old; unsigned long old_addr, old_end, new_addr; };
struct task_struct___charges { void *stack; unsigned long min_flt; };

#pragma clang attribute pop
