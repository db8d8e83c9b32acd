package notify

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/oomwhy/oomwhy/collector/source/oomlog"
	"github.com/oomwhy/oomwhy/internal/mem"
	"github.com/oomwhy/oomwhy/internal/proc"
)

// machines have their kernel logs in testdata, made by capture.sh.
var machines = []string{"5.10-v1", "6.1-v2", "newest-v2"}

// captured is a scene's records, and the pids that the script saw die in it.
type captured struct {
	records []string
	pids    []int
}

func capture(t testing.TB, machine, name string) (scene captured) {
	t.Helper()
	text, err := os.ReadFile("testdata/" + machine + ".kmsg")
	if err != nil {
		t.Fatal(err)
	}
	_, rest, _ := strings.Cut(string(text), ";begin "+name+"\n")
	for record := range strings.Lines(rest) {
		if _, pids, end := strings.Cut(record, ";end "+name); end {
			for word := range strings.FieldsSeq(pids) {
				pid, _ := strconv.Atoi(word)
				scene.pids = append(scene.pids, pid)
			}
			return scene
		}
		scene.records = append(scene.records, record)
	}
	t.Fatalf("%s has no scene %s", machine, name)
	return scene
}

// parse reads records as the live path does.
func parse(records ...string) (decisions []*oomlog.Decision) {
	var p oomlog.Parser
	for _, record := range records {
		line, fromKernel, ok := proc.ParseKernelLine(record)
		if !ok || !fromKernel {
			continue
		}
		if begun, _ := p.Line(line.Text, line.Stamp); begun != nil {
			decisions = append(decisions, begun)
		}
	}
	return decisions
}

// told is the gist of a decision.
type told struct {
	Cause                 mem.Cause
	Cgroup, Domain, Group string
	Trigger               string
	Victims               []string
	Kills                 uint64
}

func gist(decisions []*oomlog.Decision) (all []told, pids []int) {
	for _, d := range decisions {
		one := told{Cause: d.Cause, Cgroup: d.Cgroup, Domain: d.Domain, Group: d.Group, Kills: d.Kills}
		if d.Trigger != nil {
			one.Trigger = d.Trigger.Comm
		}
		for _, victim := range d.Victims {
			one.Victims, pids = append(one.Victims, victim.Comm), append(pids, victim.PID)
		}
		// Only the chosen victim has a fixed place.
		slices.Sort(pids[len(pids)-max(len(d.Victims)-1, 0):])
		all = append(all, one)
	}
	return all, pids
}

func checkScenes(t *testing.T, machines []string, scenes map[string][]told) {
	t.Helper()
	for _, machine := range machines {
		for name, want := range scenes {
			scene := capture(t, machine, name)
			got, pids := gist(parse(scene.records...))
			if diff := cmp.Diff(want, got); diff != "" || !slices.Equal(pids, scene.pids) {
				t.Errorf("%s on %s: pids %v, want %v (-want +got):\n%s", name, machine, pids, scene.pids, diff)
			}
		}
	}
}

// alone is a kill of the process that allocated.
func alone(cause mem.Cause, cgroup, domain, comm string) []told {
	return []told{{Cause: cause, Cgroup: cgroup, Domain: domain, Trigger: comm, Victims: []string{comm}, Kills: 1}}
}

func TestCapturedKills(t *testing.T) {
	limited := told{Cause: mem.CauseLimit, Victims: []string{"hog"}, Kills: 1}
	checkScenes(t, machines, map[string][]told{
		"own":           alone(mem.CauseLimit, "/own", "/own", "hog"),
		"parent":        alone(mem.CauseLimit, "/pod/app", "/pod", "hog"),
		"host":          alone(mem.CauseHost, "/host", "", "dd"),
		"numa":          alone(mem.CauseNUMA, "/numa", "", "dd"),
		"sysrq":         {{Cause: mem.CauseSysRq, Cgroup: "/sysrq", Victims: []string{"sleep"}, Kills: 1}},
		"limited":       {limited, limited},
		"limited-sysrq": {{Cause: mem.CauseSysRq, Victims: []string{"sleep"}, Kills: 1}},
	})
}

func TestCapturedGroupKills(t *testing.T) {
	bare := func(path string) told {
		return told{Cause: mem.CauseLimit, Group: path, Victims: []string{"hog", "sleep", "sleep"}, Kills: 4}
	}
	whole := func(path string) told {
		d := bare(path)
		d.Cgroup, d.Domain, d.Trigger = path, path, "hog"
		return d
	}
	checkScenes(t, machines[1:], map[string][]told{
		"group":          {whole("/group")},
		"groups":         {whole("/groups-a"), whole("/groups-b")},
		"limited-groups": {bare("/limited-groups-a"), bare("/limited-groups-b")},
	})
}

func TestCapturedHostileNames(t *testing.T) {
	const odd = "/a \"b\", \\x41\x1b\xff"
	checkScenes(t, machines, map[string][]told{
		"odd-bytes":           alone(mem.CauseLimit, odd, odd, "\"\n\x1b[2J\\x41\xff"),
		"comm-like-sizes":     alone(mem.CauseLimit, "/sizes", "/sizes", "a) total-vm:1kB"),
		"comm-like-kill":      alone(mem.CauseLimit, "/kill", "/kill", "Out of memory: "),
		"cgroup-like-summary": alone(mem.CauseLimit, "", "", "hog"),
		"long-path":           alone(mem.CauseLimit, "", "", "hog"),
	})
}

func TestLinesThatAProcessWroteAreNoKills(t *testing.T) {
	for _, machine := range machines {
		forged := capture(t, machine, "forged").records
		if decisions := parse(forged...); len(forged) != 3 || len(decisions) != 0 {
			t.Fatalf("%s: %d forged lines made %d decisions", machine, len(forged), len(decisions))
		}
		// Only the facility tells them from the kernel's own.
		if _, rest, _ := strings.Cut(forged[0], ","); len(parse("3,"+rest)) != 1 {
			t.Errorf("%s: %q is no good forgery", machine, forged[0])
		}
	}
}

func TestCapturedFigures(t *testing.T) {
	within := func(n *uint64, least, most uint64) bool { return n != nil && *n >= least<<20 && *n <= most<<20 }
	for _, machine := range machines {
		d := parse(capture(t, machine, "parent").records...)[0]
		victim, domain := d.Victims[0], d.DomainMemory
		if !within(domain.LimitBytes, 6, 6) || !within(domain.UsageBytes, 5, 6) || !within(domain.WorkingSetBytes, 5, 6) ||
			!within(domain.AnonBytes, 5, 6) || !within(domain.FileBytes, 0, 0) {
			t.Errorf("%s: the domain is %s", machine, cmp.Diff(nil, domain))
		}
		// The victim's own figures include pages that it had before it entered the cgroup.
		if !within(victim.RSSBytes, 6, 8) || !within(&d.AnonBytes, 5, 7) || d.AnonBytes >= *victim.RSSBytes || d.Trigger.PID != victim.PID ||
			!cmp.Equal(victim.UID, new(uint32)) || !cmp.Equal(victim.OOMScoreAdj, new(500)) {
			t.Errorf("%s: %d anonymous bytes, trigger %+v and victim %s", machine, d.AnonBytes, d.Trigger, cmp.Diff(nil, victim))
		}
	}
}

func TestCapturedEvidence(t *testing.T) {
	for _, machine := range machines {
		for name, nodes := range map[string]string{"host": "", "numa": "1"} {
			kill := parse(capture(t, machine, name).records...)[0].Kill()
			node, largest := kill.Node, kill.Tasks[0]
			known := *node.Split.AnonBytes + *node.Split.FileBytes + *node.Split.KernelBytes + node.FreeBytes
			if node.NUMANodes != nodes || known > node.SizeBytes || known < node.SizeBytes/100*85 || *node.SwapTotal != 0 || kill.Allocation.Flags == "" {
				t.Errorf("%s on %s: %d bytes are known of %s", name, machine, known, cmp.Diff(nil, node))
			}
			if largest.Process != kill.Victims[0].Process || largest.RSSBytes < *node.Split.AnonBytes/10*9 || kill.Victims[0].SwapBytes == nil ||
				kill.Groups[0].Comm != "dd" || kill.TaskCount < len(kill.Tasks) {
				t.Errorf("%s on %s: the tasks are %s", name, machine, cmp.Diff(nil, kill.Tasks))
			}
		}
	}
}
