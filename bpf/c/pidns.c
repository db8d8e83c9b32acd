// SPDX-License-Identifier: MIT OR GPL-2.0
// Finds a pid namespace at or above the caller's. It is attached to nothing: userspace runs it once.
#include "container.h"

u64 found_namespace, found_level;

SEC("raw_tp/find_namespace")
int find_namespace(u64 *ctx)
{
	struct pid *pid = BPF_CORE_READ((struct task_struct *)bpf_get_current_task(), thread_pid);
	u64 levels_up = ctx[0], level = BPF_CORE_READ(pid, level);
	if (levels_up > level)
		return 0;
	struct upid *upid = pid_at_level(pid, level - levels_up);
	found_level = level - levels_up;
	found_namespace = (u64)BPF_CORE_READ(upid, ns);
	return 0;
}
