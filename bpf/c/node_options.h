// SPDX-License-Identifier: MIT OR GPL-2.0
// NODE_OPTIONS, which can set the size of Node's heap. No other variable of any process is kept.
#pragma once
#include "container.h"
#include "record.h"

#define PIECE_SIZE 256
// The environment is searched in this many steps of as many variables.
#define VARIABLES_PER_STEP 32

struct mm_struct___env { unsigned long env_start, env_end; } __attribute__((preserve_access_index));

// A program cannot read a page that is in swap, or that NUMA balancing has put aside, and an environment
// is soon either. So the variable is copied at exec too. The key is where the environment is, which is random.
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 256);
	__uint(key_size, sizeof(struct process_key));
	__uint(value_size, PIECE_SIZE);
} node_options SEC(".maps");

// skip_variables returns where NODE_OPTIONS is, or where the search is to go on.
__noinline u64 skip_variables(u64 at, u64 end)
{
	static const char wanted[16] = "NODE_OPTIONS=";
	for (u32 i = 0; i < VARIABLES_PER_STEP && at < end; i++) {
		u64 variable[PIECE_SIZE / 8] = {};
		long size = bpf_probe_read_user_str(variable, sizeof(variable), (void *)at);
		if (size < 1)
			return end;
		if (variable[0] == ((u64 *)wanted)[0] && (variable[1] & 0xffffffffff) == ((u64 *)wanted)[1])
			return at;
		// The rest of a longer one passes for the next.
		at += size < PIECE_SIZE ? size : size - 1;
	}
	return at;
}

// find_node_options returns the variable's address in the current process, or 0.
__noinline u64 find_node_options(u64 task)
{
	struct mm_struct___env *mm = (void *)BPF_CORE_READ((struct task_struct *)task, mm);
	u64 at = BPF_CORE_READ(mm, env_start), end = BPF_CORE_READ(mm, env_end);
	for (u32 i = 0; i < VARIABLES_PER_STEP && at < end; i++) {
		u64 next = skip_variables(at, end);
		if (next == at)
			return at;
		at = next;
	}
	return 0;
}

// keep_node_options is for an exec. text is room for the copy.
static __always_inline void keep_node_options(struct task_struct *task, void *text)
{
	static const char node[4] = "node";
	u32 name = 0;
	bpf_probe_read_kernel(&name, sizeof(name), (void *)address_of(task, comm));
	if (name != *(u32 *)node || bpf_probe_read_user_str(text, PIECE_SIZE, (void *)find_node_options((u64)task)) < 1)
		return;
	struct process_key key = key_of(task);
	bpf_map_update_elem(&node_options, &key, text, BPF_ANY);
}

// copy_node_options returns the size of the copy with its NUL, or 0.
static __always_inline u64 copy_node_options(void *to, u64 task)
{
	struct process_key key = key_of((void *)task);
	long size = bpf_probe_read_user_str(to, CMDLINE_SIZE, (void *)find_node_options(task));
	void *kept = size > 0 ? NULL : bpf_map_lookup_elem(&node_options, &key);
	if (kept)
		size = bpf_probe_read_kernel_str(to, PIECE_SIZE, kept);
	return size > 0 ? size : 0;
}
