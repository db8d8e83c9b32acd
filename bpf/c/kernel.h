// SPDX-License-Identifier: MIT OR GPL-2.0
// The few kernel types that the programs read. CO-RE finds each field's offset
// at load time; a ___suffix marks another kernel's shape of the same type.
#pragma once

typedef unsigned char __u8, u8;
typedef unsigned short __u16, u16, __be16;
typedef unsigned int __u32, u32, __be32, __wsum;
typedef unsigned long long __u64, u64;
typedef short __s16, s16;
typedef int __s32, s32;
typedef long long __s64, s64;

enum {
	BPF_MAP_TYPE_HASH = 1,
	BPF_MAP_TYPE_ARRAY = 2,
	BPF_MAP_TYPE_PERCPU_ARRAY = 6,
	BPF_MAP_TYPE_LRU_HASH = 9,
	BPF_MAP_TYPE_RINGBUF = 27,
};
enum { BPF_ANY, BPF_NOEXIST };
enum { BPF_RB_AVAIL_DATA, BPF_RB_RING_SIZE };
enum { BPF_RB_NO_WAKEUP = 1, BPF_RB_FORCE_WAKEUP = 2 };

#include <bpf/bpf_helpers.h>
#include <bpf/bpf_core_read.h>

char LICENSE[] SEC("license") = "Dual MIT/GPL";

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

enum cgroup_subsys_id { memory_cgrp_id };

typedef struct { s64 counter; } atomic_long_t;
typedef struct { int counter; } atomic_t;
typedef struct { u32 val; } kuid_t;
typedef struct { unsigned long bits[1]; } nodemask_t;
struct list_head { struct list_head *next; };

struct kernfs_node { const char *name; u64 id; };
struct cgroup_root { int hierarchy_id; };
struct cgroup { int level; struct kernfs_node *kn; struct cgroup_root *root; };
struct cgroup_subsys_state {
	struct cgroup *cgroup;
	struct list_head sibling, children;
	struct cgroup_subsys_state *parent;
};
struct css_set { struct cgroup_subsys_state *subsys[1]; };

struct page_counter {
	atomic_long_t usage;
	unsigned long min, low, high, max, watermark;
};
struct memcg_vmstats { long state[1]; };
// css is the first member, so one pointer serves as both.
struct mem_cgroup {
	struct cgroup_subsys_state css;
	struct page_counter memory;
	// On v1 this is the counter of memory and swap together.
	struct page_counter swap;
	// These three are absent without CONFIG_MEMCG_V1.
	struct page_counter kmem;
	unsigned long soft_limit;
	int swappiness;
	struct memcg_vmstats *vmstats;
};
struct mem_cgroup___5_13 { struct memcg_vmstats vmstats; };
struct mem_cgroup___5_10 { atomic_long_t vmstats[1]; };

struct percpu_counter { s64 count; };
struct mm_struct {
	struct percpu_counter rss_stat[4];
	atomic_long_t pgtables_bytes;
	unsigned long arg_start, arg_end;
};
struct mm_rss_stat { atomic_long_t count[4]; };
struct mm_struct___6_1 { struct mm_rss_stat rss_stat; };

struct pid_namespace { struct task_struct *child_reaper; };
struct upid { int nr; struct pid_namespace *ns; };
struct pid { unsigned int level; struct upid numbers[1]; };
struct user_namespace { int level; };
// kernel_cap_t has been an array and a word; either way its first bits are its lowest.
typedef struct { u64 val; } kernel_cap_t;
struct cred {
	kuid_t uid;
	kernel_cap_t cap_effective;
	struct user_namespace *user_ns;
};
struct signal_struct {
	struct list_head thread_head;
	atomic_t live;
	int leader;
	short oom_score_adj;
};
struct task_struct {
	int pid, tgid;
	char comm[16];
	u64 start_time, start_boottime;
	struct mm_struct *mm;
	struct task_struct *real_parent, *group_leader;
	struct pid *thread_pid;
	struct list_head thread_node, children, sibling;
	nodemask_t mems_allowed; // absent without CONFIG_CPUSETS
	const struct cred *real_cred;
	struct signal_struct *signal;
	struct css_set *cgroups;
};

struct pglist_data { int node_id; atomic_long_t vm_stat[1]; };
struct zone {
	struct pglist_data *zone_pgdat;
	atomic_long_t managed_pages, vm_stat[1];
};
struct zoneref { struct zone *zone; };
struct zonelist { struct zoneref _zonerefs[1]; };

enum oom_constraint { CONSTRAINT_NONE, CONSTRAINT_CPUSET, CONSTRAINT_MEMORY_POLICY };
struct oom_control {
	struct zonelist *zonelist;
	nodemask_t *nodemask;
	struct mem_cgroup *memcg;
	unsigned int gfp_mask;
	int order;
	enum oom_constraint constraint;
};

#pragma clang attribute pop

// address_of is where a field is, without reading it.
#define address_of(pointer, field) ((u64)__builtin_preserve_access_index(&(pointer)->field))

static __always_inline u64 read_word(u64 address)
{
	u64 word = 0;
	bpf_probe_read_kernel(&word, sizeof(word), (void *)address);
	return word;
}

// argument reads the nth word of a program's context. That is an argument list
// under fentry and the saved registers under a kprobe, so one body serves both
// on every architecture: the loader works out n.
static __always_inline u64 argument(void *ctx, u32 n)
{
	u64 base;
	// The verifier allows no arithmetic on ctx, but does on a copy of its address.
	bpf_probe_read_kernel(&base, sizeof(base), &ctx);
	return read_word(base + n * sizeof(u64));
}
