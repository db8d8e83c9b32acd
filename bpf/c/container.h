// SPDX-License-Identifier: MIT OR GPL-2.0
// A node can be a container, as in kind or LXC. The hooks see the whole host, so
// they leave out the tasks of other nodes, and give pids as the node's /proc has them.
#pragma once
#include "cgroup.h"

// The node's root is looked for among this many levels below the host's.
#define MAX_ROOT_LEVEL 64

// The id of the node's root cgroup, or 0 where the node is the host.
const volatile u64 node_cgroup_id;
// The address of the node's pid namespace, and how many namespaces are above it.
const volatile u64 node_pid_namespace, node_pid_level;

static __always_inline struct upid *pid_at_level(struct pid *pid, u64 level)
{
	return (void *)(address_of(pid, numbers) + level * bpf_core_type_size(struct upid));
}

__noinline int in_container(u64 task)
{
	struct cgroup_subsys_state *css = memory_css((void *)task);
	u64 depth = BPF_CORE_READ(css, cgroup, level);
	if (depth > MAX_ROOT_LEVEL)
		css = (void *)climb((u64)css, depth - MAX_ROOT_LEVEL);
	for (u32 i = 0; i < MAX_ROOT_LEVEL && css; i++, css = BPF_CORE_READ(css, parent))
		if (cgroup_id(css) == node_cgroup_id)
			return 1;
	return 0;
}

static __always_inline int in_node(u64 task)
{
	return !node_cgroup_id || in_container(task);
}

__noinline int container_pid(u64 address)
{
	struct task_struct *task = (void *)address;
	if (!in_container(address))
		return 0;
	struct pid *pid = BPF_CORE_READ(task, group_leader, thread_pid);
	struct upid *upid = pid_at_level(pid, node_pid_level);
	if (BPF_CORE_READ(pid, level) >= node_pid_level && (u64)BPF_CORE_READ(upid, ns) == node_pid_namespace)
		return BPF_CORE_READ(upid, nr);
	// The daemon's /proc does not show this process, so the host's pid is the only useful one.
	return BPF_CORE_READ(task, tgid);
}

// node_pid is a process's pid on the node, or 0 if it is outside the node.
static __always_inline u32 node_pid(struct task_struct *task)
{
	return node_cgroup_id ? container_pid((u64)task) : BPF_CORE_READ(task, tgid);
}

// A pid alone can be used again.
struct process_key {
	u64 pid;
	u64 start_ns;
};

static __always_inline struct process_key key_of(struct task_struct *task)
{
	return (struct process_key){BPF_CORE_READ(task, tgid), BPF_CORE_READ(task, group_leader, start_time)};
}
