//go:build guest

package bpf

import (
	"os"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/cilium/ebpf/asm"
	"golang.org/x/sys/unix"
)

func mapAndUnmap(touched int) func() {
	return func() {
		memory, err := unix.Mmap(-1, 0, 64<<10, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
		if err != nil {
			panic(err)
		}
		clear(memory[:touched])
		_ = unix.Munmap(memory)
	}
}

// quickest is the time of the best of some short batches, since noise only ever adds time.
func quickest(work func()) float64 {
	var times []time.Duration
	for range 25 {
		began := time.Now()
		for range 20 {
			work()
		}
		times = append(times, time.Since(began))
	}
	return float64(slices.Min(times))
}

// BenchmarkHooks reports what a hook costs a process that does nothing but pass through it, in percent of its time.
// An emulator's speed drifts by more than that, so the hook is put on and taken off many times, and the median counts.
func BenchmarkHooks(b *testing.B) {
	loader, err := NewLoader()
	if err != nil {
		b.Fatal(err)
	}
	// Go handles this signal, and does nothing.
	signal := func() { _ = unix.Tgkill(os.Getpid(), unix.Gettid(), unix.SIGWINCH) }
	for _, c := range []struct {
		name, program string
		work          func()
		// An empty program shows what the kernel takes for the hook itself.
		empty bool
	}{
		{"map", killsProgMemoryMapped, mapAndUnmap(0), false},
		{"map-empty-program", killsProgMemoryMapped, mapAndUnmap(0), true},
		{"map-and-fill", killsProgMemoryMapped, mapAndUnmap(64 << 10), false},
		{"signal", killsProgSignalSent, signal, false},
		{"signal-empty-program", killsProgSignalSent, signal, true},
	} {
		b.Run(c.name, func(b *testing.B) {
			runtime.LockOSThread()
			spec, err := loadKills()
			if err != nil {
				b.Fatal(err)
			}
			if c.empty {
				spec.Programs[c.program].Instructions = asm.Instructions{asm.Mov.Imm(asm.R0, 0), asm.Return()}
			}
			attach := hookFor(spec.Programs[c.program], Fentry)
			collection, err := loader.load(spec, []string{c.program}, nil, nil)
			if err != nil {
				b.Fatal(err)
			}
			defer collection.Close()
			var ratios []float64
			for before := quickest(c.work); b.Loop(); {
				hook, err := attach(collection.Programs[c.program])
				if err != nil {
					b.Fatal(err)
				}
				with := quickest(c.work)
				_ = hook.Close()
				after := quickest(c.work)
				ratios, before = append(ratios, 2*with/(before+after)), after
			}
			slices.Sort(ratios)
			for name, place := range map[string]int{"%-lower-quartile": 1, "%-median": 2, "%-upper-quartile": 3} {
				b.ReportMetric(100*(ratios[len(ratios)*place/4]-1), name)
			}
		})
	}
}
