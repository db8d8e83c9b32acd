package notify

import (
	"slices"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/source"
	"github.com/oomwhy/oomwhy/internal/cgrouppath"
	"github.com/oomwhy/oomwhy/internal/mem"
)

const maxMarked = 4096

// markedVictims holds the records of the mark_victim tracepoint. It also fires
// for a task that was only exiting, so a record can describe a kill but never makes one.
type markedVictims struct {
	records []*source.Marked
	dropped uint64
}

// AddMarked takes in a record of the tracepoint.
func (m *Matcher) AddMarked(record *source.Marked, now time.Time) {
	m.evidenceAt = now
	m.marked.add(record)
	m.ReadCgroup(record.Kill.CgroupID, now)
}

func (v *markedVictims) add(record *source.Marked) {
	if len(v.records) == maxMarked {
		v.records = v.records[1:]
		v.dropped++
	}
	v.records = append(v.records, record)
}

func (v *markedVictims) expire(useless func(time.Time) bool) {
	v.records = slices.DeleteFunc(v.records, func(r *source.Marked) bool { return useless(r.Kill.Time) })
}

func (v *markedVictims) take(fits func(*source.Marked) bool) *source.Marked {
	i := slices.IndexFunc(v.records, fits)
	if i < 0 {
		return nil
	}
	record := v.records[i]
	v.records = slices.Delete(v.records, i, i+1)
	return record
}

// applyByPID describes the victims of a decision that the log named.
func (v *markedVictims) applyByPID(d *decision) {
	for i, victim := range d.Victims {
		record := v.take(func(r *source.Marked) bool {
			return r.TID == victim.PID || (len(r.Kill.Victims) > 0 && r.Kill.Victims[0].PID == victim.PID)
		})
		if record != nil {
			d.applyRecord(i, record)
		}
	}
}

// applyByCgroup names the victims of a decision that only the counters showed.
func (v *markedVictims) applyByCgroup(d *decision) {
	inside := func(r *source.Marked) bool {
		return len(r.Kill.Victims) > 0 && (r.Kill.Victims[0].Cgroup == d.Cgroup || cgrouppath.Within(r.Kill.Victims[0].Cgroup, d.Group))
	}
	for i := 0; i == 0 || d.Omitted > 0; {
		record := v.take(inside)
		if record == nil {
			return
		}
		pid := record.Kill.Victims[0].PID
		if slices.ContainsFunc(d.Victims, func(named event.Victim) bool { return named.PID == pid }) {
			continue
		}
		if i > 0 {
			d.Victims, d.Omitted = append(d.Victims, event.Victim{}), d.Omitted-1
		}
		d.applyRecord(i, record)
		i++
	}
}

// applyRecord puts what the tracepoint read in place of what the log said of a victim.
func (d *decision) applyRecord(victim int, record *source.Marked) {
	if victim == 0 && d.Cause != mem.CauseSysRq {
		d.Trigger = record.Kill.Trigger
	}
	if len(record.Kill.Victims) == 0 {
		return
	}
	d.Victims[victim] = record.Kill.Victims[0]
	if victim == 0 {
		d.Cgroup, d.memory = d.Victims[0].Cgroup, record.Kill.Memory
	}
}
