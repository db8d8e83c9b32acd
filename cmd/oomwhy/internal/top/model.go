package top

import (
	"slices"
	"strings"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/exporter/render"
)

// model is everything on the screen. It does no I/O.
type model struct {
	status *event.Status
	polled time.Time
	// trouble is why the latest poll failed. The rows are then stale.
	trouble error

	rows    []*row
	visible []*row // Filtered and sorted.
	order   Order
	reverse bool
	filter  string
	typing  bool
	// all shows the idle rows, of which hidden are left out otherwise.
	all    bool
	hidden int

	cursor int
	// anchored keeps the cursor on its workload as rows move. Until the user
	// moves it, it stays on the first row.
	anchored bool
	scroll   int

	// notice replaces the help line until the next key.
	notice string
	// live and opened are the workload and the event whose reports cover the table. Either may be nil.
	live       *event.WorkloadDetail
	opened     *event.Event
	openScroll int
}

// identity tells apart a dead workload and a live one that reuses its path.
type identity struct {
	cgroup string
	gone   bool
}

func (r *row) identity() identity { return identity{r.Workload.Cgroup, r.Gone} }

// update takes the result of a poll. Rows that are not in it are forgotten.
func (m *model) update(status *event.Status, err error, now time.Time) {
	if err != nil {
		m.trouble = err
		return
	}
	before := make(map[identity]*row, len(m.rows))
	if m.trouble == nil { // A sparkline must not join the two sides of an outage.
		for _, r := range m.rows {
			before[r.identity()] = r
		}
	}
	m.status, m.polled, m.trouble = status, now, nil
	m.rows = make([]*row, len(status.Workloads))
	for i, w := range status.Workloads {
		key := identity{w.Workload.Cgroup, w.Gone}
		m.rows[i] = newRow(w, before[key])
		m.rows[i].fate = render.FateOf(&w, status.Workloads, now)
		delete(before, key) // Cut paths may be equal.
	}
	m.arrange()
}

func (m *model) arrange() {
	selected := m.selected()
	filter := strings.ToLower(m.filter)
	m.visible = slices.DeleteFunc(slices.Clone(m.rows), func(r *row) bool {
		return filter != "" && !strings.Contains(strings.ToLower(r.name+" "+r.Workload.Cgroup), filter)
	})
	m.hidden = 0
	// A filter asks for rows by name, so it finds the idle ones too.
	if !m.all && filter == "" {
		m.visible = slices.DeleteFunc(m.visible, func(r *row) bool { return render.Idle(&r.WorkloadStatus) })
		m.hidden = len(m.rows) - len(m.visible)
	}
	m.order.sort(m.visible, m.polled)
	if m.reverse {
		slices.Reverse(m.visible)
	}
	if selected != nil && m.anchored {
		if i := slices.IndexFunc(m.visible, func(r *row) bool { return r.identity() == selected.identity() }); i >= 0 {
			m.cursor = i
		}
	}
	m.cursor = clamp(m.cursor, len(m.visible)-1)
}

func (m *model) covered() bool { return m.live != nil || m.opened != nil }

func (m *model) selected() *row {
	if m.cursor >= len(m.visible) {
		return nil
	}
	return m.visible[m.cursor]
}

func clamp(n, most int) int { return max(min(n, most), 0) }
