// Package bpf loads, attaches and pins the eBPF programs in c/, and decodes what
// they record. It knows nothing of workloads or verdicts.
//
// The compiled objects are committed, so that building needs no clang;
// `make generate` rebuilds them.
package bpf

//go:generate go tool bpf2go -target bpfel -tags linux -type header -type task_entry -type level_entry -type memory_entry -type more_memory_entry -type detail_entry -type decision_entry -type process_entry -type group_entry -type node_entry -type sigterm_entry -type exit_entry -type refusal_entry -type text_entry kills c/kills.c
//go:generate go tool bpf2go -target bpfel -tags linux pressure c/pressure.c
//go:generate go tool bpf2go -target bpfel -tags linux -type reading sweep c/sweep.c
//go:generate go tool bpf2go -target bpfel -tags linux slots c/slots.c
//go:generate go tool bpf2go -target bpfel -tags linux pidns c/pidns.c
