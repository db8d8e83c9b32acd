package bpf

import (
	"slices"
	"strings"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"
)

// The values of the killers map, as in kills.c.
const (
	everySignal    uint8 = 1
	cgroupKillOnly uint8 = 2
)

// killerEntries adds Talos's init to the given killers. It kills pods through cgroup.kill when memory
// is short, and stops services with ordinary signals. Talos calls it machined, and its process is named
// "init". That name counts only on Talos's kernels, since other init systems stop services through cgroup.kill.
func killerEntries(killers []string, kernelRelease string) (entries []ebpf.MapKV) {
	add := func(name string, value uint8) {
		var comm [16]byte
		copy(comm[:15], name)
		entries = append(entries, ebpf.MapKV{Key: comm, Value: value})
	}
	for _, name := range killers {
		add(name, everySignal)
	}
	talos := []string{"machined"}
	if strings.HasSuffix(kernelRelease, "-talos") {
		talos = append(talos, "init")
	}
	for _, name := range talos {
		if !slices.Contains(killers, name) {
			add(name, cgroupKillOnly)
		}
	}
	return entries
}

func kernelRelease() string {
	var name unix.Utsname
	// It fails only for a bad pointer.
	_ = unix.Uname(&name)
	return unix.ByteSliceToString(name.Release[:])
}
