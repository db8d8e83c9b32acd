package lookup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"

	"github.com/oomwhy/oomwhy/cmd/internal/pick"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/internal/mem"
)

// LaterThan returns what has become of an event's name since, or nil if the event is the last that is known of it.
func (h *Finder) LaterThan(ctx context.Context, e *event.Event) *pick.Sequel {
	if e.Workload == nil || e.Workload.Cgroup == "/" || !e.Kind.Has(event.Answers) {
		return nil
	}
	node, err := h.Client.Status(ctx)
	if err != nil {
		return nil
	}
	name := e.Workload.DisplayName()
	for _, row := range node.Workloads {
		if row.Gone || row.Workload.DisplayName() != name {
			continue
		}
		// A cgroup can outlast its last process.
		if now, err := h.Client.Inspect(ctx, row.Workload.Cgroup); err == nil && now.ProcessCount > 0 {
			return &pick.Sequel{Running: now}
		}
	}
	if i := slices.IndexFunc(node.LaterLives, func(l event.Life) bool { return l.Name == name && l.Ended.After(e.Time) }); i >= 0 {
		return &pick.Sequel{Ended: node.LaterLives[i].Ended}
	}
	return nil
}

// Live returns the largest live workload of a name, or nil.
func (h *Finder) Live(ctx context.Context, name string) *event.WorkloadDetail {
	node, err := h.Client.Status(ctx)
	if err != nil {
		return nil
	}
	rows := slices.DeleteFunc(node.Workloads, func(row event.WorkloadStatus) bool { return row.Gone || !pick.Named(&row.Workload, name) })
	if len(rows) == 0 {
		return nil
	}
	usage := func(row event.WorkloadStatus) uint64 { return mem.OrZero(mem.OrZero(row.Memory).UsageBytes) }
	largest := slices.MaxFunc(rows, func(a, b event.WorkloadStatus) int { return cmp.Compare(usage(a), usage(b)) })
	now, _ := h.Client.Inspect(ctx, largest.Workload.Cgroup)
	return now
}

// NoSuchName is the error for a name that nothing runs under and no event has. It is one line, with the nearest names.
func (h *Finder) NoSuchName(ctx context.Context, name string) error {
	known := map[string]*event.Workload{}
	if node, err := h.Client.Status(ctx); err == nil {
		for _, row := range node.Workloads {
			known[row.Workload.DisplayName()] = &row.Workload
		}
	}
	if s, err := h.reopen(ctx); err == nil {
		// A failure here only loses some names.
		_ = s.read(ctx, s.last-min(s.last, namesakeWindow), func(e *event.Event) error {
			if e.Workload != nil {
				known[e.Workload.DisplayName()] = e.Workload
			}
			return nil
		})
	}
	text := fmt.Sprintf("no workload named %q is running or has an event", name)
	if near := nearest(name, known); len(near) > 0 {
		text += "; nearest: " + strings.Join(near, ", ")
	}
	return errors.New(text)
}

// nearest returns the few workloads that have a name which holds what was typed, or is a slip of the hand away.
func nearest(typed string, known map[string]*event.Workload) []string {
	const longestCompared = 64
	typed = strings.ToLower(typed[:min(len(typed), longestCompared)])
	distances := map[string]int{}
	for name, w := range known {
		for _, form := range []string{name, w.Name, w.Pod, w.Owner, strings.TrimSuffix(w.Unit, ".service")} {
			form = strings.ToLower(form[:min(len(form), longestCompared)])
			distance := levenshtein.ComputeDistance(typed, form)
			if before, found := distances[name]; form != "" && (distance <= min(len(typed)/2, max(2, len(typed)/4)) || strings.Contains(form, typed)) && (!found || distance < before) {
				distances[name] = distance
			}
		}
	}
	names := slices.SortedFunc(maps.Keys(distances), func(a, b string) int { return cmp.Or(cmp.Compare(distances[a], distances[b]), cmp.Compare(a, b)) })
	return names[:min(len(names), shownNamesakes)]
}

// OOMErrorOf returns the last oom_error in a cgroup since a time, or nil if there is none or no daemon says so in time.
func (h *Finder) OOMErrorOf(ctx context.Context, cgroup string, since time.Time) (found *event.Event) {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	// The daemon catches up with the kernel before it answers this, and may release the event a moment later.
	node, err := h.Client.Status(ctx)
	if err != nil {
		return nil
	}
	for _, row := range node.Workloads {
		if last := row.LastOOMError; row.Workload.Cgroup == cgroup && last != nil && last.Time.After(since) {
			_ = h.Client.Events(ctx, last.Seq-1, true, func(e *event.Event) error {
				found = e
				return errEnough
			})
		}
	}
	return found
}
