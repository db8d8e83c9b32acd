// SPDX-License-Identifier: MIT OR GPL-2.0
// Telling Node's abort for lack of heap from any other, and finding how large that heap was allowed to be.
#pragma once
#include "process.h"

// V8 leaves this word on the stack when it gives up, for those who read crash dumps.
#define V8_MARKER 0xdecade00
#define STACK_EXCERPT_SIZE (8 * 1024)
#define PIECE_SIZE 256
// The environment is searched in this many steps of as many variables.
#define VARIABLES_PER_STEP 32

__noinline int piece_has_marker(u64 address)
{
	u64 words[PIECE_SIZE / 8];
	bpf_probe_read_user(words, sizeof(words), (void *)address);
	for (u32 i = 0; i < PIECE_SIZE / 8; i++)
		if ((u32)words[i] == V8_MARKER)
			return 1;
	return 0;
}

__noinline int stack_has_marker(u64 top)
{
	for (u32 i = 0; i < STACK_EXCERPT_SIZE / PIECE_SIZE; i++)
		if (piece_has_marker(top + i * PIECE_SIZE))
			return 1;
	return 0;
}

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

// add_node_options copies that one variable, and the arguments at exec, since a program often sets a title.
__noinline int add_node_options(u64 task)
{
	struct header *header = header_of(EXIT_DRAFT);
	struct text_entry *entry = header ? next_entry(EXIT_DRAFT, header) : NULL;
	if (!entry)
		return 0;
	*entry = (struct text_entry){ENTRY_STARTED_AS, copy_exec_cmdline(entry + 1, task)};
	header->size += sizeof(*entry) + padded(entry->size);

	struct mm_struct___end *mm = (void *)BPF_CORE_READ((struct task_struct *)task, mm);
	u64 at = BPF_CORE_READ(mm, env_start), end = BPF_CORE_READ(mm, env_end), before = 0;
	for (u32 i = 0; i < VARIABLES_PER_STEP && at != before; i++) {
		before = at;
		at = skip_variables(at, end);
	}
	entry = next_entry(EXIT_DRAFT, header);
	if (!entry || at != before || at >= end)
		return 0;
	long size = bpf_probe_read_user_str(entry + 1, CMDLINE_SIZE, (void *)at);
	if (size < 1)
		return 0;
	*entry = (struct text_entry){ENTRY_NODE_OPTIONS, size - 1};
	header->size += sizeof(*entry) + padded(size - 1);
	return 0;
}
