// SPDX-License-Identifier: MIT OR GPL-2.0
// Finding a task's memory cgroup and moving about the tree.
#pragma once
#include "kernel.h"

#define CLIMB_STEP 64

static __always_inline struct cgroup_subsys_state *memory_css(struct task_struct *task)
{
	u32 subsys = bpf_core_enum_value(enum cgroup_subsys_id, memory_cgrp_id);
	struct css_set *set = BPF_CORE_READ(task, cgroups);
	return (void *)read_word(address_of(set, subsys) + subsys * sizeof(void *));
}

// cgroup_id is the inode number of the cgroup's directory, on v1 and v2.
static __always_inline u64 cgroup_id(struct cgroup_subsys_state *css)
{
	return BPF_CORE_READ(css, cgroup, kn, id);
}

// Functions that are not static are verified once each, not once a call, which
// keeps nested loops cheap to load. They can only take numbers.
__noinline u64 climb_step(u64 css, u64 levels)
{
	for (u32 i = 0; i < CLIMB_STEP && i < levels; i++)
		css = read_word(address_of((struct cgroup_subsys_state *)css, parent));
	return css;
}

// climb returns the ancestor that many levels up. A path of PATH_MAX bytes has
// at most 2048 levels.
__noinline u64 climb(u64 css, u64 levels)
{
	for (u32 i = 0; i < 2048 / CLIMB_STEP; i++) {
		css = climb_step(css, levels);
		if (levels <= CLIMB_STEP)
			break;
		levels -= CLIMB_STEP;
	}
	return css;
}
