package ledger

import (
	"container/list"
	"maps"
	"time"
	"unicode/utf8"

	"github.com/oomwhy/oomwhy/collector/event"
)

// Record is what status shows of a workload's past.
type Record struct {
	// Workload is as the latest event described it.
	Workload  event.Workload
	OOMEvents uint64
	// Limitation, LastKillSeq and LastKillTime describe the latest OOM kill, if any.
	Limitation   *event.Limitation
	LastKillSeq  uint64
	LastKillTime time.Time
	// LastEvictionSeq and LastEvictionTime are set if the latest event was an eviction.
	LastEvictionSeq  uint64
	LastEvictionTime time.Time
	OOMErrors        uint64
	LastOOMError     *event.OOMErrorBrief
}

// series is one set of labels. Its JSON is stored state.
type series struct {
	event.Series
	// Latest is nil until the first event.
	Latest *latest `json:"latest,omitempty"`
	// Members is nil until a second cgroup with these labels has an event, or the clock is stepped.
	Members []member `json:"members,omitempty"`
	// Since is when retention began. It is zero while the series is held.
	Since time.Time `json:"since,omitzero"`
	// place is the series' element in Ledger.dead, nil while it is held.
	place *list.Element
}

type latest struct {
	Workload     event.Workload    `json:"workload"`
	Limitation   *event.Limitation `json:"limitation,omitempty"`
	KillSeq      uint64            `json:"kill_seq,omitempty"`
	KillTime     time.Time         `json:"kill_time,omitzero"`
	EvictionSeq  uint64            `json:"eviction_seq,omitempty"`
	EvictionTime time.Time         `json:"eviction_time,omitzero"`
	Errors       uint64            `json:"errors,omitempty"`
	// LastError is replaced, and never changed.
	LastError *event.OOMErrorBrief `json:"last_error,omitempty"`
}

func (l *latest) note(e *event.Event) {
	l.Workload, l.EvictionSeq, l.EvictionTime = *e.Workload, 0, time.Time{}
	if e.Kind == event.KindEviction {
		l.EvictionSeq, l.EvictionTime = e.Seq, e.Time
	}
	if e.Kind == event.KindOOMError {
		l.Errors, l.LastError = l.Errors+1, &event.OOMErrorBrief{Seq: e.Seq, Time: e.Time, Limit: e.OOMError.Limit}
	}
	if e.Kind == event.KindOOMKill {
		l.Limitation, l.KillSeq, l.KillTime = clone(e.Limitation), e.Seq, e.Time
	}
}

func (l *latest) record(kills uint64) Record {
	return Record{
		Workload: l.Workload, OOMEvents: kills, Limitation: clone(l.Limitation), LastKillSeq: l.KillSeq, LastKillTime: l.KillTime,
		LastEvictionSeq: l.EvictionSeq, LastEvictionTime: l.EvictionTime, OOMErrors: l.Errors, LastOOMError: l.LastError,
	}
}

func (s *series) apply(e *event.Event) {
	s.applyToMember(e)
	if s.Latest == nil {
		s.Latest = &latest{}
	}
	s.Latest.note(e)
	switch e.Kind {
	case event.KindUserspaceKill:
		s.UserspaceKills++
	case event.KindEviction:
		s.Evictions++
	case event.KindOOMError:
		add(&s.OOMErrors, e.OOMError.Limit, 1)
	case event.KindOOMKill:
		s.addKills(reasonOf(e), 1, e.Time)
		s.Victims += uint64(len(e.Victims) + max(e.VictimsOmitted, 0))
	}
}

func (s *series) addKills(reason event.Reason, count uint64, last time.Time) {
	if s.OOMEvents == nil {
		s.OOMEvents = map[event.Reason]event.Tally{}
	}
	s.OOMEvents[reason] = event.Tally{Count: s.OOMEvents[reason].Count + count, Last: last}
}

func (s *series) addPressure(source event.PressureSource, delta event.Levels) {
	if s.Pressure == nil {
		s.Pressure = map[event.PressureSource]event.Levels{}
	}
	s.Pressure[source] = s.Pressure[source].Plus(delta)
}

// absorb takes over the counts of a series that is about to go.
func (s *series) absorb(other *series) {
	for reason, tally := range other.OOMEvents {
		if last := s.OOMEvents[reason].Last; last.After(tally.Last) {
			tally.Last = last
		}
		s.addKills(reason, tally.Count, tally.Last)
	}
	for source, levels := range other.Pressure {
		s.addPressure(source, levels)
	}
	for limit, count := range other.OOMErrors {
		add(&s.OOMErrors, limit, count)
	}
	s.Victims += other.Victims
	s.UserspaceKills += other.UserspaceKills
	s.Evictions += other.Evictions
}

func (s *series) counts() bool {
	return len(s.OOMEvents) > 0 || len(s.OOMErrors) > 0 || s.UserspaceKills > 0 || s.Evictions > 0 || len(s.Pressure) > 0
}

func (s *series) counters() event.Series {
	counters := s.Series
	counters.OOMEvents = maps.Clone(s.OOMEvents)
	counters.OOMErrors = maps.Clone(s.OOMErrors)
	counters.Pressure = maps.Clone(s.Pressure)
	return counters
}

func (s *series) record() Record { return s.Latest.record(s.kills()) }

func (s *series) kills() (total uint64) {
	for _, tally := range s.OOMEvents {
		total += tally.Count
	}
	return total
}

func reasonOf(e *event.Event) event.Reason {
	if e.Limitation == nil || e.Limitation.Reason == "" {
		return event.ReasonUnknown
	}
	return e.Limitation.Reason
}

func clone(limitation *event.Limitation) *event.Limitation {
	if limitation == nil {
		return nil
	}
	return new(*limitation)
}

// canonical returns labels as they come back from JSON, so that a workload
// whose name is not UTF-8 finds its series again after a restart.
func canonical(labels event.Labels) event.Labels {
	for _, value := range [...]*string{&labels.Workload, &labels.Namespace, &labels.Pod, &labels.Container} {
		if !utf8.ValidString(*value) {
			*value = string([]rune(*value))
		}
	}
	return labels
}
