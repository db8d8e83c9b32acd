package scene

import (
	"errors"
	"os"
	"testing"
	"time"

	"github.com/cilium/ebpf"
)

// ProgramTime is the kernel's account of the BPF programs of that name, or with "" of all, which in a
// small guest are all the daemon's. It counts only while kernel.bpf_stats_enabled is set.
func ProgramTime(t testing.TB, name string) (total time.Duration) {
	t.Helper()
	found := false
	id, err := ebpf.ProgramGetNextID(0)
	for ; err == nil; id, err = ebpf.ProgramGetNextID(id) {
		program, err := ebpf.NewProgramFromID(id)
		if err != nil {
			t.Fatal(err)
		}
		info, infoErr := program.Info()
		stats, statsErr := program.Stats()
		if err := errors.Join(infoErr, statsErr, program.Close()); err != nil {
			t.Fatal(err)
		}
		if name == "" || info.Name == name {
			total, found = total+stats.Runtime, true
		}
	}
	if !errors.Is(err, os.ErrNotExist) || !found {
		t.Fatalf("no BPF program %q is loaded: %v", name, err)
	}
	return total
}
