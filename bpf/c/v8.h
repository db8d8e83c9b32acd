// SPDX-License-Identifier: MIT OR GPL-2.0
// Telling Node's abort for lack of heap from any other, and finding how large that heap was allowed to be.
#pragma once
#include "process.h"

// V8 leaves this word on the stack when it gives up, for those who read crash dumps.
#define V8_MARKER 0xdecade00
#define STACK_EXCERPT_SIZE (8 * 1024)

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

// add_node_options copies that one variable, and the arguments at exec, since a program often sets a title.
__noinline int add_node_options(u64 task)
{
	struct header *header = header_of(EXIT_DRAFT);
	struct text_entry *entry = header ? next_entry(EXIT_DRAFT, header) : NULL;
	if (!entry)
		return 0;
	*entry = (struct text_entry){ENTRY_STARTED_AS, copy_exec_cmdline(entry + 1, task)};
	header->size += sizeof(*entry) + padded(entry->size);

	entry = next_entry(EXIT_DRAFT, header);
	u64 size = entry ? copy_node_options(entry + 1, task) : 0;
	if (!size)
		return 0;
	*entry = (struct text_entry){ENTRY_NODE_OPTIONS, size - 1};
	header->size += sizeof(*entry) + padded(size - 1);
	return 0;
}
