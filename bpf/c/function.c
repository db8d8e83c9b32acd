// SPDX-License-Identifier: MIT OR GPL-2.0
// Names the kernel function that an address is in, even where /proc/kallsyms hides addresses.
// It is attached to nothing: userspace runs it. Its helper came with Linux 5.13.
#include "kernel.h"

char name[64];

SEC("raw_tp/name_function")
int name_function(u64 *ctx)
{
	static const char format[] = "%ps";
	u64 address = ctx[0];
	return bpf_snprintf(name, sizeof(name), format, &address, sizeof(address)) <= 0;
}
