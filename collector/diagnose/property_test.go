package diagnose

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/internal/mem"
)

// eachSplit changes the splits of the domain and of the workloads.
func eachSplit(change func(*event.Split)) func(*event.Event) {
	return func(e *event.Event) {
		change(&e.Domain.Memory.Split)
		change(&e.Memory.Split)
		for i := range e.Consumers {
			change(&e.Consumers[i].Split)
		}
	}
}

func eachProcess(change func(*event.ProcessUsage)) func(*event.Event) {
	return func(e *event.Event) {
		for i := range e.Processes {
			change(&e.Processes[i])
		}
	}
}

// withoutVictim reads the split at a moment when the victim's own memory was not in it.
func withoutVictim(read event.Moment) func(*event.Event) {
	return func(e *event.Event) {
		victim, s := e.Victims[0], &e.Domain.Memory.Split
		if s.AnonBytes == nil || s.SplitRead != event.AtKill || victim.AnonBytes == nil {
			return
		}
		s.AnonBytes, s.SplitRead = new(*s.AnonBytes-min(*s.AnonBytes, *victim.AnonBytes)), read
		if read == event.BeforeKill {
			// Page cache had the room.
			s.FileBytes = new(*s.FileBytes + *victim.AnonBytes)
		}
		e.Domain.Account.Read = read
	}
}

// losses are the ways in which other kernels, the fallback and saved logs have less evidence.
var losses = map[string]func(*event.Event){
	"no command lines": func(e *event.Event) {
		eachProcess(func(p *event.ProcessUsage) { p.Cmdline = "" })(e)
		e.Victims[0].Cmdline = ""
	},
	"no process list": func(e *event.Event) { e.Processes, e.ProcessGroups, e.ProcessCount = nil, nil, 0 },
	"only RSS": func(e *event.Event) {
		for i, g := range e.ProcessGroups {
			e.ProcessGroups[i].Bytes += uint64(g.Count) * programFile << 20
		}
		eachProcess(func(p *event.ProcessUsage) { p.AnonBytes, p.ShmemBytes = nil, nil })(e)
	},
	"no cgroups": func(e *event.Event) {
		eachProcess(func(p *event.ProcessUsage) { p.Cgroup = "" })(e)
		var merged []event.ProcessGroup
		for _, g := range e.ProcessGroups {
			if i := slices.IndexFunc(merged, func(m event.ProcessGroup) bool { return m.Comm == g.Comm }); i >= 0 {
				merged[i].Count, merged[i].Bytes = merged[i].Count+g.Count, merged[i].Bytes+g.Bytes
			} else {
				merged = append(merged, event.ProcessGroup{Comm: g.Comm, Count: g.Count, Bytes: g.Bytes})
			}
		}
		e.ProcessGroups = merged
	},
	"a bare victim":      func(e *event.Event) { e.Victims[0] = event.Victim{Process: event.Process{Cgroup: e.Victims[0].Cgroup}} },
	"no history":         func(e *event.Event) { e.History = nil },
	"no consumers":       func(e *event.Event) { e.Consumers = nil },
	"no trigger":         func(e *event.Event) { e.Trigger = nil },
	"no allocation":      func(e *event.Event) { e.Allocation = nil },
	"no change of limit": func(e *event.Event) { e.Domain.LimitLowered = nil },
	"no account":         func(e *event.Event) { *e.Domain.Account = event.Account{Swap: e.Domain.Account.Swap} },
	"no split":           eachSplit(func(s *event.Split) { *s = event.Split{} }),
	"no locked count":    eachSplit(func(s *event.Split) { s.LockedBytes = nil }),
	"an old split":       withoutVictim(event.BeforeKill),
	"a late split":       withoutVictim(event.AfterKill),
	"cgroup v1":          eachSplit(func(s *event.Split) { s.PageTableBytes, s.SlabBytes, s.SocketBytes = nil, nil, nil }),
	"Linux 5.10": func(e *event.Event) {
		if e.Domain.Cgroup != "/" {
			eachSplit(func(s *event.Split) { s.PageTableBytes, s.KernelBytes = nil, s.SlabBytes })(e)
		}
	},
}

func TestWhatLessEvidenceStillDecides(t *testing.T) {
	for _, c := range []struct {
		incident string
		losses   []string
		want     event.Cause
	}{
		{"unread pipes", words("Linux 5.10"), event.CauseKernelMemory},
		{"unread pipes", words("cgroup v1"), event.CauseKernelMemory},
		{"unread pipes", words("cgroup v1", "no process list"), event.CauseUnknown},
		{"sparse mappings", words("Linux 5.10"), event.CausePageTables},
		{"sparse mappings", words("cgroup v1"), event.CausePageTables},
		{"java", words("no command lines"), event.CauseUnknown},
		{"one of four workers leaks", words("no process list", "no split", "no command lines"), event.CauseHeap},
		{"one of four workers leaks", words("no process list", "a bare victim"), event.CauseUnknown},
		{"a parallel build", words("no process list"), event.CauseUnknown},
		{"a parallel build", words("only RSS", "no cgroups"), event.CauseManyProcesses},
		{"hundreds of workers fill the node", words("only RSS", "no cgroups", "no consumers"), event.CauseManyProcesses},
		{"an unkillable process in the root cgroup", words("only RSS", "no cgroups", "no consumers"), event.CauseHeap},
		{"unused huge pages", words("a late split", "no process list"), event.CauseHugePages},
		{"a dead process's segment", words("a late split", "no process list"), event.CauseSharedMemory},
		{"a lowered limit", words("no change of limit"), event.CauseLimitLowered},
	} {
		e := commonIncidents()[c.incident].event()
		for _, loss := range c.losses {
			losses[loss](e)
		}
		if d := Diagnose(e); d.Cause != c.want {
			t.Errorf("%s with %q: got %s, want %s", c.incident, c.losses, d.Cause, c.want)
		}
	}
}

func randomIncident(random *rand.Rand) incident {
	sometimes := func(most int) float64 {
		if random.IntN(6) > 0 {
			return 0
		}
		return float64(random.IntN(most))
	}
	in := incident{domain: []string{"", "/pods", "/"}[random.IntN(3)], leftShmem: sometimes(300)}
	for i := 0; i == 0 || in.domain != "" && random.IntN(4) > 0 && i < 5; i++ {
		t := tenant{name: fmt.Sprint("w", i), shmem: sometimes(200), pipes: sometimes(200), sockets: sometimes(99), dirty: sometimes(99), locked: sometimes(200)}
		for range 1 + random.IntN(3) {
			p := task{comm: []string{"api", "cc", "php", "java"}[random.IntN(4)], anon: float64(1 + random.IntN(200)), swap: sometimes(99), tables: sometimes(60)}
			p.cmdline = p.comm + []string{" -Xmx8g", " -Xmx8m"}[random.IntN(2)] + " Main"
			if random.IntN(4) == 0 {
				p = task{comm: fmt.Sprint("pool", i), count: 2 + random.IntN(30), anon: float64(1 + random.IntN(20))}
			}
			t.tasks = append(t.tasks, p)
		}
		in.tenants = append(in.tenants, t)
	}
	if in.domain == "/" {
		in.hugePages, in.free, in.slab, in.lost = sometimes(900), sometimes(400), sometimes(400), sometimes(400)
	}
	return in
}

func TestLessEvidenceGivesTheSameCauseOrUnknown(t *testing.T) {
	random := rand.New(rand.NewPCG(12, 1))
	names, common := slices.Sorted(maps.Keys(losses)), commonIncidents()
	commonNames := slices.Sorted(maps.Keys(common))
	var captured [][]byte
	fixtures := realIncidents(t)
	for _, name := range slices.Sorted(maps.Keys(fixtures)) {
		if text, _ := json.Marshal(fixtures[name]); fixtures[name].IsKill() {
			captured = append(captured, text)
		}
	}
	seen := map[event.Cause]bool{}
	for round := range 10000 {
		e := common[commonNames[random.IntN(len(commonNames))]].event()
		if round%4 > 0 {
			e = randomIncident(random).event()
			if e.Allocation != nil {
				e.Allocation.Order = random.IntN(2)
			}
		}
		if round%16 == 0 {
			e = new(event.Event)
			_ = json.Unmarshal(captured[random.IntN(len(captured))], e)
		}
		full := Diagnose(e)
		seen[full.Cause] = true
		var lost []string
		for _, i := range random.Perm(len(names))[:1+random.IntN(6)] {
			losses[names[i]](e)
			lost = append(lost, names[i])
			if d := Diagnose(e); d.Cause != full.Cause && d.Cause != event.CauseUnknown {
				text, _ := json.Marshal(e)
				t.Fatalf("round %d: %s (%s) became %s (%s) with %q:\n%s", round, full.Cause, full.Message, d.Cause, d.Message, lost, text)
			}
		}
	}
	if len(seen) != len(event.Causes()) {
		t.Errorf("the incidents had only the causes %v", seen)
	}
}

// damage drops or distorts some of everything under value.
func damage(random *rand.Rand, value reflect.Value) {
	switch kind := value.Kind(); {
	case !value.CanSet():
	case random.IntN(25) == 0:
		value.SetZero()
	case kind == reflect.Pointer && !value.IsNil():
		damage(random, value.Elem())
	case kind == reflect.Slice:
		for i := range value.Len() {
			damage(random, value.Index(i))
		}
	case kind == reflect.Struct:
		for _, field := range value.Fields() {
			damage(random, field)
		}
	case kind == reflect.Uint64 && random.IntN(25) == 0:
		value.SetUint(math.MaxUint64 >> random.IntN(64))
	case kind == reflect.Int && random.IntN(25) == 0:
		value.SetInt(int64(random.Uint64()) >> random.IntN(64))
	}
}

func TestAnyPartOfAnEventMayBeMissingOrAbsurd(t *testing.T) {
	random := rand.New(rand.NewPCG(12, 2))
	names := slices.Sorted(maps.Keys(commonIncidents()))
	for round := range 4000 {
		e := commonIncidents()[names[round%len(names)]].event()
		damage(random, reflect.ValueOf(e).Elem())
		before, _ := json.Marshal(e)
		d := mem.OrZero(Diagnose(e))
		text := d.Message + d.Fix + ForTenant(e)
		if after, _ := json.Marshal(e); string(after) != string(before) {
			t.Fatalf("round %d: the event was changed", round)
		}
		if strings.Contains(text, "%!") || strings.Contains(text, "NaN") || strings.Contains(text, "Inf") || d.LeftBehind && d.Culprit != nil {
			t.Fatalf("round %d: %+v", round, d)
		}
	}
}
