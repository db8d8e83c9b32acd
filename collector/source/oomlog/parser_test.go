package oomlog

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/internal/mem"
)

// Logs captured from real kernels are in package notify, whose tests read them through this parser.

const groupKillLine = "Tasks in /g are going to be killed due to memory.oom.group set"

var reportLines = []string{
	"hog invoked oom-killer: gfp_mask=0xcc0(GFP_KERNEL), order=0, oom_score_adj=0",
	"CPU: 1 PID: 9 Comm: hog Not tainted",
	"memory: usage 8000kB, limit 8192kB, failcnt 3",
	"oom-kill:constraint=CONSTRAINT_MEMCG,nodemask=(null),cpuset=/,mems_allowed=0,oom_memcg=/pod,task_memcg=/pod/app,task=hog,pid=7,uid=0",
}

func killLine(pid int) string {
	return fmt.Sprintf("Memory cgroup out of memory: Killed process %d (hog) total-vm:8kB, anon-rss:4kB, file-rss:0kB, shmem-rss:0kB, UID:0 pgtables:4kB oom_score_adj:0", pid)
}

// log is a parser with the decisions that it has begun.
type log struct {
	Parser
	stamp     time.Duration
	decisions []*Decision
}

func parse(lines ...string) *log { return new(log).feed(lines...) }

func (l *log) feed(lines ...string) *log {
	for _, line := range lines {
		if begun, _ := l.Line(line, l.stamp); begun != nil {
			l.decisions = append(l.decisions, begun)
		}
	}
	return l
}

func pids(victims []event.Victim) (all []int) {
	for _, victim := range victims {
		all = append(all, victim.PID)
	}
	return all
}

func TestAReportDescribesTheKillAfterIt(t *testing.T) {
	got := parse(reportLines...).feed(killLine(7), killLine(8)).decisions
	if len(got) != 2 {
		t.Fatalf("got %d decisions", len(got))
	}
	if d := got[0]; d.Cause != mem.CauseLimit || d.Cgroup != "/pod/app" || d.Domain != "/pod" || d.Trigger.PID != 9 ||
		*d.DomainMemory.LimitBytes != 8<<20 || d.Victims[0].PID != 7 || d.Kills != 1 {
		t.Errorf("with the report: %+v", d)
	}
	if d := got[1]; d.Cgroup != "" || d.Trigger != nil || d.Victims[0].PID != 8 {
		t.Errorf("without one: %+v", d)
	}
}

func TestOtherLinesAreNoActivity(t *testing.T) {
	for _, line := range []string{"", "eth0: link up", reportLines[2], groupKillLine} {
		if begun, active := new(Parser).Line(line, 0); begun != nil || active {
			t.Errorf("%q gave %+v, %t", line, begun, active)
		}
	}
}

func TestAReportExplainsNoOtherKill(t *testing.T) {
	for name, interrupt := range map[string]func(*log){
		"lines were lost": (*log).LostLines,
		"its victim was exiting": func(l *log) {
			l.feed("Memory cgroup out of memory: OOM victim 127 (hog) is already exiting. Skip killing the task")
		},
	} {
		l := parse(reportLines...)
		interrupt(l)
		if got := l.feed(killLine(7)).decisions; len(got) != 1 || got[0].Cgroup != "" || got[0].Trigger != nil {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestAGroupKillEndsAfterAPause(t *testing.T) {
	l := parse(killLine(1), groupKillLine, killLine(1))
	l.stamp = time.Second
	got := l.feed(killLine(2)).decisions
	if len(got) != 2 || got[0].Kills != 2 || len(got[0].Victims) != 1 || got[1].Group != "" || got[1].Victims[0].PID != 2 {
		t.Errorf("got %+v", got)
	}
}

func TestTheRestOfAGroupKillIsNoNewKill(t *testing.T) {
	l := parse(killLine(1), groupKillLine, killLine(2))
	l.Finish(l.Latest())
	got := l.feed(killLine(3), killLine(1)).decisions
	if len(got) != 2 || got[0].Kills != 2 || !got[1].Continues || got[1].Kills != 2 || got[1].Group != "/g" {
		t.Errorf("got %+v", got)
	}
}

func TestSplitLeavesTheChosenVictim(t *testing.T) {
	l := parse(killLine(1), groupKillLine, killLine(1), killLine(2))
	group := l.Latest()
	others := l.Split(group, 1)
	if len(others) != 1 || others[0].Victims[0].PID != 2 || l.Latest() != others[0] || group.Kills != 2 {
		t.Errorf("got %+v from %+v", others, group)
	}
	l.Split(group, 5)
	if group.Kills != 1 || !slices.Equal(pids(group.Victims), []int{1}) {
		t.Errorf("got %+v", group)
	}
}

func TestVictimsAreBoundedAndCounted(t *testing.T) {
	l := parse(killLine(1), groupKillLine)
	for pid := range 3 * maxVictims {
		l.feed(killLine(pid + 2))
	}
	if d := l.decisions[0]; len(d.Victims) != maxVictims || d.Omitted != 2*maxVictims+1 || len(d.later) > maxVictims+1 {
		t.Errorf("a group holds %d victims and %d lines, and omitted %d", len(d.Victims), len(d.later), d.Omitted)
	}
}

func TestTheChosenVictimsOtherThreadIsNoSecondVictim(t *testing.T) {
	smaller := func(pid int) string { return strings.Replace(killLine(pid), "anon-rss:4kB", "anon-rss:0kB", 1) }
	for name, c := range map[string]struct {
		later []string
		want  []int
	}{
		"a thread":               {[]string{smaller(2), killLine(9)}, []int{1, 2}},
		"a twin and the process": {[]string{killLine(2), killLine(1)}, []int{1, 2}},
		"a twin and a thread":    {[]string{killLine(9), killLine(2)}, []int{1, 2}},
		"it had already exited":  {[]string{smaller(2), smaller(3)}, []int{1, 2, 3}},
	} {
		got := pids(parse(killLine(1), groupKillLine).feed(c.later...).decisions[0].Processes())
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got pids %v, want %v", name, got, c.want)
		}
	}
}
