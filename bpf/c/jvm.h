// SPDX-License-Identifier: MIT OR GPL-2.0
// The JVMs on the node. HotSpot counts its OutOfMemoryErrors in its own memory, which is gone once it has
// exited. So the daemon says where those words are, and exits.h copies them. Nothing here knows what they mean.
#pragma once
#include "mapping.h"

#define MAX_STEPS 4
// With this many steps, a chain's address is the word itself.
#define FIXED 0xffffffff
// The first few words are 0 in a JVM that has never run out of memory.
#define TELLING_WORDS 3
// The code of libjvm.so is larger than this, and that of most libraries is not.
#define LEAST_JVM_SIZE (4 << 20)

// A chain leads from an address to a word. Each step follows a pointer and adds an offset.
struct chain {
	u64 address;
	u32 steps;
	u32 offsets[MAX_STEPS + 1];
};

struct jvm {
	u64 start_ticks;
	// The last word is the address of its counters.
	struct chain words[JVM_WORDS];
};

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1024);
	__type(key, u32);
	__type(value, struct jvm);
} jvms SEC(".maps");

// An entry is too large for the stack.
const struct jvm unknown_jvm = {};

static __always_inline u64 start_ticks_of(struct task_struct *task)
{
	return BPF_CORE_READ(task, group_leader, start_boottime) / NS_PER_TICK;
}

// read_jvm_word gives 0 for a word that is not known, or not in memory.
__noinline u64 read_jvm_word(u32 pid, u64 index)
{
	struct jvm *jvm = bpf_map_lookup_elem(&jvms, &pid);
	if (!jvm || index >= JVM_WORDS)
		return 0;
	struct chain *chain = &jvm->words[index];
	if (chain->steps == FIXED)
		return chain->address;
	u64 word = 0;
	bpf_probe_read_user(&word, sizeof(word), (void *)chain->address);
	for (u32 i = 0; i < MAX_STEPS && i < chain->steps && word; i++)
		bpf_probe_read_user(&word, sizeof(word), (void *)word + chain->offsets[i]);
	return word;
}

__noinline int announce_jvm(u32 pid)
{
	struct header header = {.boot_ns = bpf_ktime_get_boot_ns(), .size = sizeof(header), .kind = RECORD_JVM, .marked_tid = pid};
	submit(&header, sizeof(header));
	return 0;
}

// note_library tells the daemon of a process that maps the JVM's code, whatever its launcher is called.
__noinline int note_library(u64 file, u64 size)
{
	static const char wanted[16] = "libjvm.so";
	union { char text[16]; u64 words[2]; } name = {};
	if (!file || size < LEAST_JVM_SIZE)
		return 0;
	bpf_probe_read_kernel_str(name.text, sizeof(name), BPF_CORE_READ((struct file *)file, f_path.dentry, d_name.name));
	if (name.words[0] != ((u64 *)wanted)[0] || name.words[1] != ((u64 *)wanted)[1])
		return 0;
	struct task_struct *task = (void *)bpf_get_current_task();
	u32 pid = node_pid(task);
	struct jvm *jvm = pid && !bpf_map_update_elem(&jvms, &pid, &unknown_jvm, BPF_ANY) ? bpf_map_lookup_elem(&jvms, &pid) : NULL;
	if (!jvm)
		return 0;
	jvm->start_ticks = start_ticks_of(task);
	return announce_jvm(pid);
}
