package ledger

import (
	"cmp"
	"slices"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
)

// maxMembers bounds the cgroups that one series remembers apart.
const maxMembers = 16

// member is one cgroup's part of a series. Its JSON is stored state.
type member struct {
	latest
	Kills uint64 `json:"kills,omitempty"`
	// At is the time of its last event.
	At time.Time `json:"at,omitzero"`
}

// Member is the Record of one cgroup among those that share a set of labels.
type Member struct {
	Record
	// Until is when it should no longer be shown, if its cgroup is gone. It is zero
	// for one that is shown for as long as the ledger has it.
	Until time.Time
}

// Members returns a record for each cgroup that had an event, oldest first within a series.
func (l *Ledger) Members() (all []Member) {
	for _, s := range l.series.entries {
		members := s.members()
		for i, m := range members {
			next := Member{Record: m.record(m.Kills)}
			// The series' own retention ends only when no workload has its labels, which may be never.
			if s.place == nil || i < len(members)-1 && m.Workload.DisplayName() != s.Latest.Workload.DisplayName() {
				next.Until = m.At.Add(l.limits.Retention)
			}
			all = append(all, next)
		}
	}
	return all
}

// members makes up the list for a series that has known only one cgroup, and so stores none.
func (s *series) members() []member {
	if s.Members != nil || s.Latest == nil {
		return s.Members
	}
	only := member{latest: *s.Latest, Kills: s.kills(), At: s.Latest.KillTime}
	if last := only.LastError; last != nil && last.Time.After(only.At) {
		only.At = last.Time
	}
	return []member{only}
}

// applyToMember must come before the series itself counts the event.
func (s *series) applyToMember(e *event.Event) {
	if s.Members == nil && (s.Latest == nil || s.Latest.Workload.Cgroup == e.Workload.Cgroup) {
		return
	}
	var m member
	s.Members = s.members()
	if i := slices.IndexFunc(s.Members, func(m member) bool { return m.Workload.Cgroup == e.Workload.Cgroup }); i >= 0 {
		m = s.Members[i]
		s.Members = slices.Delete(s.Members, i, i+1)
	}
	m.note(e)
	m.At = e.Time
	if e.Kind == event.KindOOMKill {
		m.Kills++
	}
	s.Members = append(s.Members, m)
	if len(s.Members) > maxMembers {
		s.dropOldestMember()
	}
}

// dropOldestMember hands its kills to the next of the same name, as a restarted container is.
func (s *series) dropOldestMember() {
	oldest := s.Members[0]
	s.Members = slices.Delete(s.Members, 0, 1)
	name := oldest.Workload.DisplayName()
	if i := slices.IndexFunc(s.Members, func(m member) bool { return m.Workload.DisplayName() == name }); i >= 0 {
		heir := &s.Members[i]
		heir.Kills += oldest.Kills
		heir.Errors, heir.LastError = heir.Errors+oldest.Errors, cmp.Or(heir.LastError, oldest.LastError)
		if heir.Limitation == nil {
			heir.Limitation, heir.KillSeq, heir.KillTime = oldest.Limitation, oldest.KillSeq, oldest.KillTime
		}
	}
}
