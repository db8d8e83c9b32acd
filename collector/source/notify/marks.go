package notify

import (
	"slices"
	"time"

	"github.com/oomwhy/oomwhy/cgroupfs"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/source"
)

const maxMarks = 4096

func (w *Watcher) pollMarks(now time.Time, tick bool) time.Time {
	seen, again := w.options.Marks.Poll(now, tick)
	for _, observation := range seen {
		switch o := observation.(type) {
		case *source.Marked:
			if w.newsAt = now; len(w.marks) == maxMarks {
				w.marks, w.lostMarks = w.marks[1:], w.lostMarks+1
			}
			w.marks = append(w.marks, o)
			if c := w.cgroups[o.Kill.CgroupID]; c != nil {
				w.read(c, now)
			}
		case *source.Loss:
			// The counters still have these kills.
			w.lostMarks += o.Records
		default:
			w.seen = append(w.seen, o)
		}
	}
	return again
}

func (w *Watcher) placeByMark(d *decision) {
	for i, victim := range d.victims {
		mark := w.takeMark(func(m *source.Marked) bool {
			return m.TID == victim.PID || (len(m.Kill.Victims) > 0 && m.Kill.Victims[0].PID == victim.PID)
		})
		if mark != nil {
			d.addMark(i, mark)
		}
	}
}

func (w *Watcher) takeMark(fits func(*source.Marked) bool) *source.Marked {
	i := slices.IndexFunc(w.marks, fits)
	if i < 0 {
		return nil
	}
	mark := w.marks[i]
	w.marks = slices.Delete(w.marks, i, i+1)
	return mark
}

// addMark puts what the tracepoint read in place of what the log said of a victim.
func (d *decision) addMark(victim int, mark *source.Marked) {
	if victim == 0 && d.cause != source.CauseSysRq {
		d.trigger = mark.Kill.Trigger
	}
	if len(mark.Kill.Victims) == 0 {
		return
	}
	if d.victims[victim] = mark.Kill.Victims[0]; victim == 0 {
		d.cgroup, d.marked = d.victims[0].Cgroup, mark.Kill.Memory
	}
}

func (w *Watcher) nameByMarks(d *decision) {
	inside := func(m *source.Marked) bool {
		return len(m.Kill.Victims) > 0 && (m.Kill.Victims[0].Cgroup == d.cgroup || cgroupfs.Within(m.Kill.Victims[0].Cgroup, d.group))
	}
	for i := 0; i == 0 || d.omitted > 0; {
		mark := w.takeMark(inside)
		if mark == nil {
			return
		}
		pid := mark.Kill.Victims[0].PID
		if slices.ContainsFunc(d.victims, func(v event.Victim) bool { return v.PID == pid }) {
			continue
		}
		if i > 0 {
			d.victims, d.omitted = append(d.victims, event.Victim{}), d.omitted-1
		}
		d.addMark(i, mark)
		i++
	}
}
