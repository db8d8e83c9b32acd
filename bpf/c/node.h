// SPDX-License-Identifier: MIT OR GPL-2.0
// The memory of the host, or of the allowed NUMA nodes, before the victim's is freed.
// It is added up from the zones that the failed allocation could have used, since
// the kernel's own totals can only be found through kallsyms.
#pragma once
#include "capture.h"

#define MAX_ZONES 128
#define MAX_NODES 64

// Where each statistic is in a zone's array and in a NUMA node's; negative if it is not there.
const volatile s32 zone_slots[ALL_STAT_COUNT];
const volatile s32 node_slots[ALL_STAT_COUNT];

static __always_inline struct node_entry *open_node_entry(void)
{
	struct header *header = header_of(OOM_DRAFT);
	return header ? next_entry(OOM_DRAFT, header) : NULL;
}

// add_zone returns 0 if the zone is on a node that the entry cannot name.
__noinline int add_zone(u64 address, u64 allowed)
{
	struct zone *zone = (void *)address;
	struct pglist_data *node = BPF_CORE_READ(zone, zone_pgdat);
	u32 id = BPF_CORE_READ(node, node_id);
	struct node_entry *entry = open_node_entry();
	if (!entry || id >= MAX_NODES)
		return 0;
	u64 bit = 1ULL << id, first_of_node = !(entry->nodes & bit);
	if (!(allowed & bit))
		return 1;
	entry->nodes |= bit;
	entry->managed_pages += BPF_CORE_READ(zone, managed_pages.counter);
	u64 zone_stats = address_of(zone, vm_stat), node_stats = address_of(node, vm_stat);
#pragma unroll
	for (u32 i = 0; i < ALL_STAT_COUNT; i++) {
		if (zone_slots[i] >= 0)
			entry->stats[i] += read_word(zone_stats + zone_slots[i] * sizeof(long));
		else if (node_slots[i] >= 0)
			entry->stats[i] += read_word(node_stats + node_slots[i] * sizeof(long)) * first_of_node;
		else
			continue;
		entry->stats_read |= 1 << i;
	}
	return 1;
}

static __always_inline u64 allowed_nodes(struct oom_control *oc)
{
	struct task_struct *task = (void *)bpf_get_current_task();
	u32 constraint = BPF_CORE_READ(oc, constraint);
	if (constraint == CONSTRAINT_MEMORY_POLICY)
		return read_word((u64)BPF_CORE_READ(oc, nodemask));
	if (constraint == CONSTRAINT_CPUSET && bpf_core_field_exists(task->mems_allowed))
		return read_word(address_of(task, mems_allowed));
	return ~0ULL;
}

// add_node writes nothing unless it reached the end of the zones.
__noinline int add_node(u64 address)
{
	struct oom_control *oc = (void *)address;
	struct zonelist *zones = BPF_CORE_READ(oc, zonelist);
	struct header *header = header_of(OOM_DRAFT);
	struct node_entry *entry = open_node_entry();
	if (!header || !entry || !zones)
		return 0;
	*entry = (struct node_entry){.tag = ENTRY_NODE};
	u64 allowed = allowed_nodes(oc), ref = address_of(zones, _zonerefs);
	for (u32 i = 0; i < MAX_ZONES; i++, ref += bpf_core_type_size(struct zoneref)) {
		u64 zone = (u64)BPF_CORE_READ((struct zoneref *)ref, zone);
		if (!zone) {
			header->size += sizeof(*entry);
			break;
		}
		if (!add_zone(zone, allowed))
			break;
	}
	return 0;
}
