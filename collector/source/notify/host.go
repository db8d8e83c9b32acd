package notify

import (
	"maps"
	"slices"
	"time"

	"github.com/oomwhy/oomwhy/cgroupfs"
)

// rise is a rise of the host's total of kills.
type rise struct {
	kills uint64
	at    time.Time
}

// hostInterval is 0 when every kill wakes the loop by itself.
func (w *Watcher) hostInterval() time.Duration {
	switch {
	case w.unlocated > 0:
		return quietTime / 2
	case w.log != nil || w.options.Marks != nil || (w.options.Hierarchy.Unified() && len(w.polled) == 0):
		return 0
	case len(w.suspects) > 0:
		return expectInterval
	}
	return hostInterval
}

func (w *Watcher) readHost(now time.Time) {
	host, err := cgroupfs.ReadHostEvents(w.options.Procfs)
	if w.hostAt, w.hostErr = now, err; err != nil {
		return
	}
	if host.Stalls > w.host.Stalls {
		w.shortAt = now
	}
	if host.Kills > w.host.Kills {
		w.budget = append(w.budget, rise{host.Kills - w.host.Kills, now})
		w.unlocated += int64(host.Kills - w.host.Kills)
		w.newsAt = now
	}
	w.host = host
}

// locate looks for the cgroups of kills that announced themselves to nobody, as a host OOM on v1 does.
func (w *Watcher) locate(now time.Time) {
	if w.unlocated <= 0 {
		w.unlocated = 0
		return
	}
	if w.log != nil {
		w.readLog(now)
	}
	for _, c := range slices.Collect(maps.Keys(w.suspects)) {
		w.read(c, now)
	}
	if w.unlocated <= 0 || now.Before(w.nextScan) {
		return
	}
	started := time.Now()
	for _, c := range w.cgroups {
		if c.events == nil && w.unlocated > 0 {
			w.read(c, now)
		}
	}
	// What is left died with its cgroup, or is about to be announced. In a storm
	// of those, scanning takes at most a third of the time.
	w.unlocated, w.nextScan = 0, time.Now().Add(2*time.Since(started))
}

// spend takes up to that many kills from the budget, and returns how many it got.
func (w *Watcher) spend(kills uint64, now time.Time) uint64 {
	spent := w.takeBudget(kills)
	if spent < kills {
		// A cgroup's counter may have been read since the host's.
		w.readHost(now)
		spent += w.takeBudget(kills - spent)
	}
	return spent
}

func (w *Watcher) takeBudget(kills uint64) (spent uint64) {
	for len(w.budget) > 0 && spent < kills {
		oldest := &w.budget[0]
		taken := min(oldest.kills, kills-spent)
		if spent, oldest.kills = spent+taken, oldest.kills-taken; oldest.kills == 0 {
			w.budget = w.budget[1:]
		}
	}
	return spent
}
