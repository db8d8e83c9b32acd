package job

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

func cpuTimeOf(cpus float64) *uint64 { return Resources{CPUs: &cpus}.limits().Quota }

func TestChoosingCPUs(t *testing.T) {
	type others map[string]*uint64
	for name, c := range map[string]struct {
		others                 others
		cpus                   float64
		allowed, current, want string
	}{
		"an idle host":               {nil, 1, "0-3", "", "0"},
		"a fraction is rounded up":   {nil, 1.01, "0-3", "", "0-1"},
		"beside another":             {others{"0": cpuTimeOf(1)}, 2, "0-3", "", "1-2"},
		"beside the lighter":         {others{"0": cpuTimeOf(1), "1": cpuTimeOf(0.1)}, 1, "0-1", "", "1"},
		"a quota is spread":          {others{"0": cpuTimeOf(0.6), "1-2": cpuTimeOf(1)}, 1, "0-2", "", "1"},
		"no quota fills its CPUs":    {others{"0": nil, "1": cpuTimeOf(0.9)}, 1, "0-1", "", "1"},
		"only allowed CPUs":          {others{"2": cpuTimeOf(1)}, 1, "2", "", "2"},
		"more than there are":        {nil, 9, "0-1", "", "0-1"},
		"growing keeps a busy CPU":   {others{"3": cpuTimeOf(1), "0": cpuTimeOf(1)}, 2, "0-3", "3", "1,3"},
		"shrinking drops the busier": {others{"2": cpuTimeOf(1)}, 1, "0-3", "2-3", "3"},
		"a CPU that was taken away":  {nil, 1, "0-1", "3", "0"},
	} {
		load := cpuLoad{}
		for list, quota := range c.others {
			load.add(members(list), quota)
		}
		if got := load.choose(cpusFor(*cpuTimeOf(c.cpus)), members(c.allowed), members(c.current)); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestOnlyOtherLiveJobsAreLoad(t *testing.T) {
	const outer, own, other, dead = namePrefix + "outer", namePrefix + "outer/" + namePrefix + "own", namePrefix + "other", namePrefix + "dead"
	const inner = own + "/" + namePrefix + "inner"
	files := map[string]string{other + "/cpu.max": "50000 100000"}
	for job, cpus := range map[string]string{outer: "0-1", own: "0", inner: "0", other: "1", dead: "2"} {
		files[job+"/cpuset.cpus.effective"], files[job+"/cpuset.mems.effective"] = cpus, "0"
	}
	h, top := fixture(t, 2, files)
	for _, job := range []string{outer, own, inner, other, dead} {
		if err := os.Chmod(top.child(job).String(), madeMode); err != nil {
			t.Fatal(err)
		}
		if job == dead {
			continue
		}
		lock, err := top.child(job).lock(unix.LOCK_EX)
		if err != nil {
			t.Fatal(err)
		}
		defer lock.Close()
	}
	g := &group{host: h, dirs: everywhere(top.child(own))}
	if load := g.loadOfOthers(); len(load) != 1 || load[1] != period/2 {
		t.Errorf("got %v", load)
	}
}

func TestCpusetsAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string]limits{"0, 2 - 3": {Cpuset: "0,2-3"}, "auto": {Auto: true}, " Auto": {Auto: true}, "": {}} {
		r := Resources{Cpuset: text}
		if err := r.check(); err != nil || r.limits() != want {
			t.Errorf("%q gives %+v, %v", text, r.limits(), err)
		}
	}
}
