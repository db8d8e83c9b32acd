package notify

import (
	"maps"
	"slices"
	"time"

	"github.com/oomwhy/oomwhy/cgroupfs"
)

// hostTotal follows the host's count of kills.
type hostTotal struct {
	last cgroupfs.HostEvents
	err  error
	// readAt is the time of the last reading, and reclaimedAt of the last that showed direct reclaim.
	readAt, reclaimedAt time.Time
	// unreported holds the rises that no reported kill has used. Every kill must
	// take its share, which keeps it from being reported twice, whatever else goes wrong.
	unreported []hostRise
	// unlocated is the host's rise less the cgroups'.
	unlocated int64
}

type hostRise struct {
	kills uint64
	at    time.Time
}

// update takes a reading, and says whether it shows new kills.
func (h *hostTotal) update(events cgroupfs.HostEvents, now time.Time) bool {
	if events.Stalls > h.last.Stalls {
		h.reclaimedAt = now
	}
	kills := events.Kills - min(events.Kills, h.last.Kills)
	if kills > 0 {
		h.unreported = append(h.unreported, hostRise{kills, now})
		h.unlocated += int64(kills)
	}
	h.last = events
	return kills > 0
}

// take uses up to that many unreported kills, oldest first, and returns how many there were.
func (h *hostTotal) take(kills uint64) (taken uint64) {
	for len(h.unreported) > 0 && taken < kills {
		oldest := &h.unreported[0]
		part := min(oldest.kills, kills-taken)
		taken += part
		oldest.kills -= part
		if oldest.kills == 0 {
			h.unreported = h.unreported[1:]
		}
	}
	return taken
}

// room is how many kills are unreported.
func (h *hostTotal) room() (kills uint64) {
	for _, rise := range h.unreported {
		kills += rise.kills
	}
	return kills
}

func (h *hostTotal) expire(useless func(time.Time) bool) {
	if h.unlocated <= 0 {
		h.unreported = slices.DeleteFunc(h.unreported, func(r hostRise) bool { return useless(r.at) })
	}
}

// hostInterval is how often to read the host's total, or 0 if once a second is enough.
func (m *Matcher) hostInterval() time.Duration {
	switch {
	case m.host.unlocated > 0:
		return quietTime / 2
	case m.reader.AnnouncesKills():
		return 0
	case len(m.signalled) > 0:
		return oomInterval
	}
	return hostInterval
}

func (m *Matcher) readHost(now time.Time) {
	events, err := m.reader.Host()
	m.host.readAt, m.host.err = now, err
	if err == nil && m.host.update(events, now) {
		m.evidenceAt = now
	}
}

// takeFromHost returns how many of that many kills the host's total has room for, and uses them up.
func (m *Matcher) takeFromHost(kills uint64, now time.Time) uint64 {
	taken := m.host.take(kills)
	if taken < kills {
		// A cgroup's counter may have been read since the host's.
		m.readHost(now)
		taken += m.host.take(kills - taken)
	}
	return taken
}

// locate looks for the cgroups of kills that woke no listener, as a host OOM on v1 does.
func (m *Matcher) locate(now time.Time) {
	if m.host.unlocated <= 0 {
		m.host.unlocated = 0
		return
	}
	m.ReadLog(now)
	for _, c := range slices.Collect(maps.Keys(m.signalled)) {
		m.read(c, now)
	}
	if m.host.unlocated <= 0 || now.Before(m.nextScan) {
		return
	}
	took := m.reader.Scan(func(id uint64) bool {
		m.ReadCgroup(id, now)
		return m.host.unlocated > 0
	})
	// What is left went with its cgroup, or is about to be announced. In a storm
	// of those, scanning takes at most a third of the time.
	m.host.unlocated, m.nextScan = 0, now.Add(3*took)
}
