// SPDX-License-Identifier: MIT OR GPL-2.0
// Finding the mapping at an address, and the size of the file system behind it.
#pragma once
#include "process.h"

#define TMPFS_MAGIC 0x01021994
#define HUGETLBFS_MAGIC 0x958458f6
// A red-black tree of a million mappings is at most this deep.
#define MAX_TREE_DEPTH 40
#define MAX_MAPLE_DEPTH 8

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct qstr { const unsigned char *name; };
struct dentry { struct qstr d_name; };
struct vfsmount { struct dentry *mnt_root; };
struct mount { struct dentry *mnt_mountpoint; struct vfsmount mnt; };
struct path { struct vfsmount *mnt; struct dentry *dentry; };
struct super_block { unsigned long s_magic; void *s_fs_info; };
struct inode { struct super_block *i_sb; long long i_size; };
struct file { struct path f_path; struct inode *f_inode; };
struct shmem_sb_info { unsigned long max_blocks; };
struct hstate { unsigned int order; unsigned long nr_huge_pages, free_huge_pages, resv_huge_pages; };
struct hugetlbfs_sb_info { struct hstate *hstate; };

struct rb_node { struct rb_node *rb_right, *rb_left; };
struct rb_root { struct rb_node *rb_node; };
struct maple_tree { void *ma_root; };
struct vm_area_struct { unsigned long vm_start, vm_end, vm_pgoff; struct file *vm_file; };
struct vm_area_struct___6_0 { struct rb_node vm_rb; };
struct mm_struct___6_0 { struct rb_root mm_rb; };
struct mm_struct___maple { struct maple_tree mm_mt; };
#pragma clang attribute pop

// maple_child returns what a node of a maple tree holds for an address. A node is its parent, its pivots
// and then its slots, and the low bits of a pointer to it give its type. The pivot after the last one is 0.
__noinline u64 maple_child(u64 pointer, u64 address)
{
	enum { LEAF = 1, RANGE, GAP_RANGE };
	u64 node = pointer & ~0xffULL, pivots = (pointer >> 3 & 0xf) == GAP_RANGE ? 9 : 15, slot;
	for (slot = 0; slot < 15 && slot < pivots; slot++) {
		u64 pivot = read_word(node + 8 + slot * 8);
		if (address <= pivot || (slot && !pivot))
			break;
	}
	u64 child = read_word(node + 8 + (pivots + slot) * 8);
	// The lowest bit marks the end of the walk. A mapping's own address is aligned.
	return (pointer >> 3 & 0xf) == LEAF ? child | 1 : child & ~1ULL;
}

// mapping_at takes no lock, so the caller must check that what it gets covers the address.
// The kernel's own helper for this came with Linux 5.17.
__noinline u64 mapping_at(u64 mm, u64 address)
{
	if (bpf_core_field_exists(struct mm_struct___maple, mm_mt)) {
		u64 node = (u64)BPF_CORE_READ((struct mm_struct___maple *)mm, mm_mt.ma_root) & ~1ULL;
		for (u32 i = 0; i < MAX_MAPLE_DEPTH; i++) {
			node = maple_child(node, address);
			if (node & 1)
				return node - 1;
		}
		return 0;
	}
	struct rb_node *node = BPF_CORE_READ((struct mm_struct___6_0 *)mm, mm_rb.rb_node);
	for (u32 i = 0; i < MAX_TREE_DEPTH && node; i++) {
		struct vm_area_struct *mapping = (void *)node - bpf_core_field_offset(struct vm_area_struct___6_0, vm_rb);
		if (address < BPF_CORE_READ(mapping, vm_start))
			node = BPF_CORE_READ(node, rb_left);
		else if (address >= BPF_CORE_READ(mapping, vm_end))
			node = BPF_CORE_READ(node, rb_right);
		else
			return (u64)mapping;
	}
	return 0;
}

// describe_store says what backs a file, if that is a tmpfs with a size or a pool of huge pages.
static __always_inline void describe_store(struct refusal_entry *entry, struct file *file)
{
	struct super_block *fs = BPF_CORE_READ(file, f_inode, i_sb);
	u64 magic = BPF_CORE_READ(fs, s_magic);
	void *info = BPF_CORE_READ(fs, s_fs_info);
	if (magic == TMPFS_MAGIC && bpf_core_type_exists(struct shmem_sb_info)) {
		struct mount *mount = (void *)BPF_CORE_READ(file, f_path.mnt) - bpf_core_field_offset(struct mount, mnt);
		bpf_probe_read_kernel_str(entry->mount, sizeof(entry->mount), BPF_CORE_READ(mount, mnt_mountpoint, d_name.name));
		entry->store_bytes = BPF_CORE_READ((struct shmem_sb_info *)info, max_blocks) * page_size;
	} else if (magic == HUGETLBFS_MAGIC && bpf_core_type_exists(struct hugetlbfs_sb_info)) {
		struct hstate *pool = BPF_CORE_READ((struct hugetlbfs_sb_info *)info, hstate);
		entry->huge_page_bytes = (u64)page_size << BPF_CORE_READ(pool, order);
		entry->store_bytes = BPF_CORE_READ(pool, nr_huge_pages) * entry->huge_page_bytes;
		entry->store_free_bytes = (BPF_CORE_READ(pool, free_huge_pages) - BPF_CORE_READ(pool, resv_huge_pages)) * entry->huge_page_bytes;
	}
}
