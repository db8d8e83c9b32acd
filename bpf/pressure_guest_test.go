//go:build guest

package bpf

import (
	"syscall"
	"testing"

	"github.com/cilium/ebpf/btf"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

// Debian's vmpressure_prio calls vmpressure. The programs for clang's kernels leave that call out, so here they see what they would there.
func TestGuestPressureIsTheSameWhereVMPressureIsInlined(t *testing.T) {
	scene.RequireGuest()
	loader, err := NewLoader()
	if err != nil {
		t.Fatal(err)
	}
	var priority *btf.Func
	if exists := loader.types.TypeByName("vmpressure_prio", &priority) == nil; exists != loader.hasPriorityWindows() {
		t.Fatalf("vmpressure_prio exists: %t, and the loader takes it for the opposite", exists)
	}
	var programs []*Pressure
	for _, inlined := range []bool{false, loader.hasPriorityWindows()} {
		p, err := loader.pressure(Auto, inlined)
		if err != nil {
			t.Fatal(err)
		}
		defer p.Close()
		if p.PriorityErr != nil {
			t.Fatal(p.PriorityErr)
		}
		programs = append(programs, p)
	}
	c, _ := scene.NewContainer(t, scene.Limits{Limit: 8})
	var stat syscall.Stat_t
	if err := syscall.Stat(c.Dir, &stat); err != nil {
		t.Fatal(err)
	}
	c.Start("exec " + scene.Hog(16)).WaitKilled()
	called, _ := programs[0].Windows(stat.Ino)
	inlined, _ := programs[1].Windows(stat.Ino)
	if t.Logf("%+v and %+v", called, inlined); called != inlined || priority != nil && (called.Critical == 0 || len(programs[1].links) != 2) {
		t.Errorf("with one hook the windows are %+v, and with %d they are %+v", called, len(programs[1].links), inlined)
	}
}
