// SPDX-License-Identifier: MIT OR GPL-2.0
// Since 6.10 a cgroup keeps only some statistics, placed by a table that the
// kernel fills in at boot. This copies the table out, once, and returns an errno.
#include "kernel.h"

u8 table[128];

SEC("syscall")
int copy_table(void *ctx)
{
	char name[] = "mem_cgroup_stats_index";
	u64 address = 0;
	long err = bpf_kallsyms_lookup_name(name, sizeof(name), 0, &address);
	if (!err)
		err = bpf_probe_read_kernel(table, sizeof(table), (void *)address);
	return -err;
}
