package profiler

import (
	"os"
	"strconv"
	"testing"

	"golang.org/x/sys/unix"
)

func TestEveryThreadIsKeptToOneCPUAndLetGo(t *testing.T) {
	expect := func(want func(*unix.CPUSet) bool) {
		t.Helper()
		threads, err := os.ReadDir("/proc/self/task")
		if err != nil {
			t.Fatal(err)
		}
		for _, thread := range threads {
			var cpus unix.CPUSet
			if id, _ := strconv.Atoi(thread.Name()); unix.SchedGetaffinity(id, &cpus) != nil || !want(&cpus) {
				t.Errorf("thread %d has %d CPUs", id, cpus.Count())
			}
		}
	}
	var before unix.CPUSet
	if err := unix.SchedGetaffinity(0, &before); err != nil {
		t.Fatal(err)
	}
	restore := onOneCPU()
	expect(func(cpus *unix.CPUSet) bool { return cpus.Count() == 1 })
	restore()
	expect(func(cpus *unix.CPUSet) bool { return *cpus == before })
}
