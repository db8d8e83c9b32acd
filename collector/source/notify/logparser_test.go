package notify

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/oomwhy/oomwhy/collector/source"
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

func parse(records ...string) *logParser {
	var p logParser
	p.feed(records)
	return &p
}

func (p *logParser) feed(records []string) {
	for _, record := range records {
		p.record(record, time.Time{})
	}
}

// told is the gist of a decision.
type told struct {
	Cause                 source.Cause
	Cgroup, Domain, Group string
	Trigger               string
	Victims               []string
	Visits                uint64
}

func (p *logParser) gist() (all []told, pids []int) {
	for _, d := range p.decisions {
		one := told{Cause: d.cause, Cgroup: d.cgroup, Domain: d.domain, Group: d.group, Visits: d.visits}
		if d.trigger != nil {
			one.Trigger = d.trigger.Comm
		}
		for _, victim := range d.victims {
			one.Victims, pids = append(one.Victims, victim.Comm), append(pids, victim.PID)
		}
		// Only the chosen victim has a fixed place.
		slices.Sort(pids[len(pids)-max(len(d.victims)-1, 0):])
		all = append(all, one)
	}
	return all, pids
}

func checkScenes(t *testing.T, machines []string, scenes map[string][]told) {
	t.Helper()
	for _, machine := range machines {
		for name, want := range scenes {
			scene := capture(t, machine, name)
			got, pids := parse(scene.records...).gist()
			if diff := cmp.Diff(want, got); diff != "" || !slices.Equal(pids, scene.pids) {
				t.Errorf("%s on %s: pids %v, want %v (-want +got):\n%s", name, machine, pids, scene.pids, diff)
			}
		}
	}
}

// alone is a kill of the process that allocated.
func alone(cause source.Cause, cgroup, domain, comm string) []told {
	return []told{{Cause: cause, Cgroup: cgroup, Domain: domain, Trigger: comm, Victims: []string{comm}, Visits: 1}}
}

func TestCapturedKills(t *testing.T) {
	limited := told{Cause: source.CauseLimit, Victims: []string{"hog"}, Visits: 1}
	checkScenes(t, machines, map[string][]told{
		"own":           alone(source.CauseLimit, "/own", "/own", "hog"),
		"parent":        alone(source.CauseLimit, "/pod/app", "/pod", "hog"),
		"host":          alone(source.CauseHost, "/host", "", "dd"),
		"numa":          alone(source.CauseNUMA, "/numa", "", "dd"),
		"sysrq":         {{Cause: source.CauseSysRq, Cgroup: "/sysrq", Victims: []string{"sleep"}, Visits: 1}},
		"limited":       {limited, limited},
		"limited-sysrq": {{Cause: source.CauseSysRq, Victims: []string{"sleep"}, Visits: 1}},
	})
}

func TestCapturedGroupKills(t *testing.T) {
	bare := func(path string) told {
		return told{Cause: source.CauseLimit, Group: path, Victims: []string{"hog", "sleep", "sleep"}, Visits: 4}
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
		"odd-bytes":           alone(source.CauseLimit, odd, odd, "\"\n\x1b[2J\\x41\xff"),
		"comm-like-sizes":     alone(source.CauseLimit, "/sizes", "/sizes", "a) total-vm:1kB"),
		"comm-like-kill":      alone(source.CauseLimit, "/kill", "/kill", "Out of memory: "),
		"cgroup-like-summary": alone(source.CauseLimit, "", "", "hog"),
		"long-path":           alone(source.CauseLimit, "", "", "hog"),
	})
}

func TestLinesThatAProcessWroteAreNoKills(t *testing.T) {
	for _, machine := range machines {
		forged := capture(t, machine, "forged").records
		if p := parse(forged...); len(forged) != 3 || len(p.decisions) != 0 {
			t.Fatalf("%s: %d forged lines made %d decisions", machine, len(forged), len(p.decisions))
		}
		// Only the facility tells them from the kernel's own.
		if _, rest, _ := strings.Cut(forged[0], ","); len(parse("3,"+rest).decisions) != 1 {
			t.Errorf("%s: %q is no good forgery", machine, forged[0])
		}
	}
}

func TestCapturedFigures(t *testing.T) {
	within := func(n *uint64, least, most uint64) bool { return n != nil && *n >= least<<20 && *n <= most<<20 }
	for _, machine := range machines {
		d := parse(capture(t, machine, "parent").records...).decisions[0]
		victim, domain := d.victims[0], d.domainMemory
		if !within(domain.LimitBytes, 6, 6) || !within(domain.UsageBytes, 5, 6) || !within(domain.WorkingSetBytes, 5, 6) ||
			!within(domain.AnonBytes, 5, 6) || !within(domain.FileBytes, 0, 0) {
			t.Errorf("%s: the domain is %s", machine, cmp.Diff(nil, domain))
		}
		// The victim's own figures include pages that it had before it entered the cgroup.
		if !within(victim.RSSBytes, 6, 8) || !within(&d.space.anonBytes, 5, 7) || d.space.anonBytes >= *victim.RSSBytes || d.trigger.PID != victim.PID ||
			!cmp.Equal(victim.UID, new(uint32)) || !cmp.Equal(victim.OOMScoreAdj, new(500)) {
			t.Errorf("%s: %d anonymous bytes, trigger %+v and victim %s", machine, d.space.anonBytes, d.trigger, cmp.Diff(nil, victim))
		}
	}
}

func killLine(pid int, after time.Duration) string {
	return fmt.Sprintf("3,1,%d,-;Memory cgroup out of memory: Killed process %d (hog) total-vm:8kB, anon-rss:4kB, file-rss:0kB, shmem-rss:0kB, UID:0 pgtables:4kB oom_score_adj:0\n",
		after.Microseconds(), pid)
}

const groupKillLine = "6,1,0,-;Tasks in /g are going to be killed due to memory.oom.group set\n"

func TestAReportExplainsNoOtherKill(t *testing.T) {
	records := capture(t, "6.1-v2", "own").records
	report := records[:slices.IndexFunc(records, func(r string) bool { return strings.Contains(r, "Killed process") })]
	for name, interrupt := range map[string]func(*logParser){
		"records were lost": (*logParser).lostRecords,
		"its victim was exiting": func(p *logParser) {
			p.feed([]string{"6,1,0,-;Memory cgroup out of memory: OOM victim 127 (hog) is already exiting. Skip killing the task\n"})
		},
	} {
		p := parse(report...)
		interrupt(p)
		p.feed([]string{killLine(7, 0)})
		if got, _ := p.gist(); len(got) != 1 || got[0].Cgroup != "" || got[0].Trigger != "" {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestAGroupKillEndsAfterAPause(t *testing.T) {
	got, pids := parse(killLine(1, 0), groupKillLine, killLine(1, 0), killLine(2, time.Second)).gist()
	if len(got) != 2 || got[0].Visits != 2 || got[1].Group != "" || !slices.Equal(pids, []int{1, 2}) {
		t.Errorf("got %+v with pids %v", got, pids)
	}
}

func TestTheRestOfAGroupKillIsNoNewKill(t *testing.T) {
	p := parse(killLine(1, 0), groupKillLine, killLine(2, 0))
	p.decisions = nil
	p.feed([]string{killLine(3, 0), killLine(1, 0)})
	if got, _ := p.gist(); len(got) != 1 || !p.decisions[0].reported || got[0].Visits != 2 || got[0].Group != "/g" {
		t.Errorf("got %+v", got)
	}
}

func TestWhatIsHeldIsBoundedAndCounted(t *testing.T) {
	storm, group := parse(), parse(killLine(1, 0), groupKillLine)
	for pid := range maxDecisions + 5 {
		storm.feed([]string{killLine(pid+2, 0)})
		group.feed([]string{killLine(pid+2, 0)})
	}
	if len(storm.decisions) != maxDecisions || storm.dropped != 5 {
		t.Errorf("a storm holds %d and dropped %d", len(storm.decisions), storm.dropped)
	}
	if d := group.decisions[0]; len(d.victims) != maxVictims || len(d.victims)+d.omitted != maxDecisions+6 {
		t.Errorf("a group holds %d and omitted %d", len(d.victims), d.omitted)
	}
}

func TestTheChosenVictimsOtherThreadIsNoSecondVictim(t *testing.T) {
	smaller := func(pid int) string { return strings.Replace(killLine(pid, 0), "anon-rss:4kB", "anon-rss:0kB", 1) }
	for name, c := range map[string]struct {
		later []string
		want  []int
	}{
		"a thread":               {[]string{smaller(2), killLine(9, 0)}, []int{1, 2}},
		"a twin and the process": {[]string{killLine(2, 0), killLine(1, 0)}, []int{1, 2}},
		"a twin and a thread":    {[]string{killLine(9, 0), killLine(2, 0)}, []int{1, 2}},
		"it had already exited":  {[]string{smaller(2), smaller(3)}, []int{1, 2, 3}},
	} {
		var got []int
		for _, victim := range parse(append([]string{killLine(1, 0), groupKillLine}, c.later...)...).decisions[0].processes() {
			got = append(got, victim.PID)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got pids %v, want %v", name, got, c.want)
		}
	}
}
