package notify

import (
	"cmp"
	"fmt"
	"iter"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/cgroupfs"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/source"
	"github.com/oomwhy/oomwhy/collector/source/oomlog"
	"github.com/oomwhy/oomwhy/internal/cgrouppath"
	"github.com/oomwhy/oomwhy/internal/mem"
)

// logging is how much of a kill the log shows.
type logging int

const (
	fullReport logging = iota
	rateLimited
	noLog
)

// kernel is a made-up host with a clock of its own. It wakes the Matcher as the listeners would.
type kernel struct {
	*Matcher
	t       *testing.T
	now     time.Time
	v1      bool
	logging logging
	totals  cgroupfs.HostEvents
	hostErr error
	tree    map[string]*fakeCgroup
	lastID  uint64
	// hostPrefix begins each path in the log, where the node is a container.
	hostPrefix string
	// lines are waiting in the log, and cannot be read while withheld is set.
	lines    []LogLine
	withheld bool
	seen     []source.Observation
}

type fakeCgroup struct {
	source.Cgroup
	unread                Reading
	killsGroup, uncounted bool
	// unannounced says that its listener has not fired yet, and gone that it is removed but still tracked.
	unannounced, gone bool
}

func (c *fakeCgroup) KillsGroup() bool { return c.killsGroup }

func (c *fakeCgroup) Read() Reading {
	if c.gone {
		return Reading{Failed: true}
	}
	reading := c.unread
	c.unread = Reading{}
	reading.OOMsUncounted = c.uncounted
	reading.OOM = reading.OOM && !c.uncounted
	return reading
}

var boot = time.Unix(1e9, 0)

// newKernel has /pod with the children a and b, and /other.
func newKernel(t *testing.T, logging logging) *kernel {
	k := &kernel{t: t, now: boot.Add(time.Hour), logging: logging, totals: cgroupfs.HostEvents{Kills: 7}, tree: map[string]*fakeCgroup{}}
	k.Matcher = newMatcher(k, k, event.SourceFallback, k.totals)
	for _, name := range []string{"/", "/pod", "/pod/a", "/pod/b", "/other"} {
		k.lastID++
		k.track(name, k.lastID)
	}
	k.run(time.Second)
	return k
}

func (k *kernel) track(name string, id uint64) {
	c := &fakeCgroup{Cgroup: source.Cgroup{ID: id, Path: name}}
	if parent := k.tree[path.Dir(name)]; parent != nil {
		c.ParentID = parent.ID
	}
	k.tree[name] = c
	k.Track(c.Cgroup, c)
}

// remove loses whatever the cgroup's counters had not yet shown.
func (k *kernel) remove(name string) {
	k.tree[name].unread = Reading{}
	k.Forget(k.tree[name].ID)
	delete(k.tree, name)
}

func (k *kernel) Host() (cgroupfs.HostEvents, error)        { return k.totals, k.hostErr }
func (k *kernel) AnnouncesKills() bool                      { return !k.v1 || k.logging != noLog }
func (k *kernel) Inspect(*oomlog.Decision)                  {}
func (k *kernel) FindMain(*event.Victim, uint64, time.Time) {}

func (k *kernel) Log() iter.Seq[LogLine] {
	var lines []LogLine
	if !k.withheld {
		lines, k.lines = k.lines, nil
	}
	for i := range lines {
		lines[i].Age = k.now.Sub(boot) - lines[i].Stamp
	}
	return slices.Values(lines)
}

func (k *kernel) ChargedTo(name string) uint64 {
	if c := k.tree[name]; c != nil {
		return c.ID
	}
	return 0
}

func (k *kernel) Scan(read func(uint64) bool) time.Duration {
	for _, c := range k.tree {
		if k.v1 && !read(c.ID) {
			break
		}
	}
	return time.Millisecond
}

func (k *kernel) printf(format string, values ...any) {
	if k.logging != noLog {
		k.lines = append(k.lines, LogLine{Text: fmt.Sprintf(format, values...), Stamp: k.now.Sub(boot)})
	}
}

// oom runs the OOM killer for a domain, which is "" for the host.
func (k *kernel) oom(domain, victim string, pid int) {
	scope := "global_oom"
	if domain == "" {
		k.totals.Stalls++
	} else {
		scope = "oom_memcg=" + k.hostPrefix + domain
		k.tree[domain].unread.LimitHit, k.tree[domain].unread.OOM = true, true
		for name, c := range k.tree {
			c.unread.Signalled = c.unread.Signalled || (k.v1 && !c.uncounted && cgrouppath.Within(name, domain))
		}
	}
	k.logReport(scope, k.hostPrefix+victim, pid)
	k.kill(domain, victim, pid)
}

func (k *kernel) logReport(scope, victim string, pid int) {
	if k.logging == fullReport {
		k.printf("hog invoked oom-killer: gfp_mask=0xcc0(GFP_KERNEL), order=0, oom_score_adj=0")
		k.printf("oom-kill:constraint=CONSTRAINT_NONE,nodemask=(null),%s,task_memcg=%s,task=hog,pid=%d,uid=0", scope, victim, pid)
	}
}

func (k *kernel) kill(domain, victim string, pid int) {
	k.totals.Kills++
	k.tree[victim].unread.Kills++
	prefix := "Memory cgroup out of memory"
	if domain == "" {
		prefix = "Out of memory"
	}
	k.logKill(prefix, pid)
}

func (k *kernel) logKill(prefix string, pid int) {
	k.printf("%s: Killed process %d (hog) total-vm:%[2]dkB, anon-rss:4kB, file-rss:0kB, shmem-rss:0kB", prefix, pid)
}

// groupOOM kills the chosen victim, and then every process of the group, the chosen one among them.
func (k *kernel) groupOOM(domain, group, victim string, pids ...int) {
	k.tree[group].killsGroup = true
	k.oom(domain, victim, pids[0])
	k.printf("Tasks in %s are going to be killed due to memory.oom.group set", k.hostPrefix+group)
	for _, pid := range pids {
		k.kill(domain, victim, pid)
	}
}

// markVictim fires the tracepoint, which sees a limit on the victim's cgroup.
func (k *kernel) markVictim(victim string, tid, pid int) {
	k.AddMarked(&source.Marked{TID: tid, Kill: source.Kill{
		Time: k.now, Victims: []event.Victim{{Process: event.Process{PID: pid, Cgroup: victim}}},
		Memory: map[string]event.Memory{victim: {LimitBytes: new(uint64(1 << 20))}},
	}}, k.now)
}

func (k *kernel) run(duration time.Duration) {
	const step = 10 * time.Millisecond
	for range duration / step {
		k.ReadLog(k.now)
		for _, c := range k.tree {
			if c.unread.Signalled || (!k.v1 && !c.unannounced && c.unread != Reading{}) {
				k.ReadCgroup(c.ID, k.now)
			}
		}
		seen, _ := k.Poll(k.now, k.now.Nanosecond() == 0)
		k.seen, k.now = append(k.seen, seen...), k.now.Add(step)
	}
}

// expect runs for a while, and compares what has been reported since the last call, in any order.
func (k *kernel) expect(duration time.Duration, want ...string) {
	k.t.Helper()
	k.run(duration)
	var got []string
	for _, observation := range k.seen {
		got = append(got, describe(observation))
	}
	k.seen = nil
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		k.t.Errorf("got %q, want %q", got, want)
	}
}

// expectLast also checks that nothing more comes, and that nothing stays held.
func (k *kernel) expectLast(want ...string) {
	k.t.Helper()
	k.expect(15*time.Second, want...)
	if k.Holding() {
		k.t.Error("evidence is still held")
	}
}

// describe gives a kill as "PIDS in CGROUP for DOMAIN", with its share of the counters if that is not 1.
func describe(observation source.Observation) string {
	kill, ok := observation.(*source.Kill)
	if !ok {
		return fmt.Sprint("rest x", observation.(*source.Loss).Visits)
	}
	var pids []string
	for _, victim := range kill.Victims {
		pids = append(pids, cmp.Or(strings.TrimPrefix(fmt.Sprint(victim.PID), "0"), "?"))
	}
	for range kill.Omitted {
		pids = append(pids, "?")
	}
	causes := map[mem.Cause]string{mem.CauseUnknown: "unknown", mem.CauseLimit: "a limit", mem.CauseHost: "the host"}
	text := fmt.Sprintf("%s in %s for %s", strings.Join(pids, ","), kill.Victims[0].Cgroup, cmp.Or(kill.Domain, causes[kill.Cause]))
	if kill.Visits != 1 {
		text += fmt.Sprint(" x", kill.Visits)
	}
	return text
}
