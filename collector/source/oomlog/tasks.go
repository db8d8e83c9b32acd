package oomlog

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/internal/mem"
)

const (
	maxTasks  = 10
	maxGroups = 8
	// The table is ranked only at the kill, which gives the page size and the victim. A table
	// with more rows or names than this loses the smaller half of them each time that it fills.
	maxRows  = 8192
	maxNames = 4096
	// commonPageSize only ranks rows while the real size is unknown.
	commonPageSize = 4096
)

// nameTotal is the processes of one name.
type nameTotal struct {
	count int
	pages uint64
}

// taskTable is the report's list of the domain's processes.
type taskTable struct {
	// seen says that there was a table, and headed that it is known from its start.
	seen, headed bool
	// damaged counts the rows that could not be read.
	damaged int
	// resident adds up the pages of all rows, or their anonymous pages where the table tells.
	resident uint64
	swapped  uint64
	columns  []string
	rows     []row
	names    map[string]nameTotal
	count    int
	// tableBits has every bit that is set in any row's bytes of page tables.
	tableBits uint64
}

// read takes in the heading or a row.
func (t *taskTable) read(text string) bool {
	first, rest, _ := strings.Cut(text[1:], "]")
	first = strings.TrimSpace(first)
	if first == "pid" {
		columns := strings.Fields(rest)
		if len(columns) < 5 || len(columns) > 20 || columns[0] != "uid" || columns[len(columns)-1] != "name" {
			return false
		}
		*t = taskTable{seen: true, headed: true, columns: columns[:len(columns)-1]}
		return true
	}
	tid, err := strconv.Atoi(first)
	if err != nil {
		return false
	}
	if t.columns == nil {
		t.columns = guessColumns(rest)
	}
	r, ok := t.parseRow(rest)
	if ok {
		r.tid, t.seen = tid, true
		t.add(r)
	} else if t.seen && isRow(text) {
		t.damaged++
	}
	return ok
}

func (t *taskTable) add(r row) {
	// Kernels before 2.6.36 list every thread, and each repeats its process's figures.
	if len(t.rows) > 0 && t.rows[len(t.rows)-1].pid == r.pid {
		return
	}
	if len(t.rows) == maxRows {
		t.sort(commonPageSize)
		t.rows = t.rows[:maxRows/2]
	}
	t.rows, t.tableBits = append(t.rows, r), t.tableBits|r.tableBytes
	t.count++

	if t.names == nil {
		t.names = map[string]nameTotal{}
	}
	if len(t.names) == maxNames {
		for _, name := range t.rankNames()[maxNames/2:] {
			delete(t.names, name)
		}
	}
	held := r.rss
	if t.has("rss_anon") {
		held = r.anon
	}
	t.resident, t.swapped = t.resident+held, t.swapped+r.swap
	total := t.names[r.comm]
	t.names[r.comm] = nameTotal{total.count + 1, total.pages + held + r.swap}
}

// isTorn says that more rows are damaged than the odd one that a busy syslog garbles.
func (t *taskTable) isTorn() bool { return t.damaged > t.count/50 }

// covers says whether the rows account for so much of some memory that no large process can be missing.
// The rest may be the swap cache, or a process that is exiting. The kernel's counts for each process lag too.
func (t *taskTable) covers(size, pageSize uint64) bool {
	const slack = 4 << 20
	return t.resident*pageSize+slack >= size/3*2
}

func (t *taskTable) has(column string) bool { return slices.Contains(t.columns, column) }

func (t *taskTable) sort(pageSize uint64) {
	slices.SortFunc(t.rows, func(a, b row) int {
		return cmp.Or(cmp.Compare(b.size(pageSize), a.size(pageSize)), cmp.Compare(a.pid, b.pid))
	})
}

func (t *taskTable) rankNames() []string {
	return slices.SortedFunc(maps.Keys(t.names), func(a, b string) int {
		return cmp.Or(cmp.Compare(t.names[b].pages, t.names[a].pages), cmp.Compare(a, b))
	})
}

func (t *taskTable) find(pid int) (row, bool) {
	i := slices.IndexFunc(t.rows, func(r row) bool { return r.pid == pid || r.tid == pid })
	if i < 0 {
		return row{}, false
	}
	return t.rows[i], true
}

// pageSize works out the size of a page, or returns 0. The victim's address space is in pages in the
// table and in kilobytes in its own line. Failing that, page tables are whole pages.
func (t *taskTable) pageSize(line *Decision) uint64 {
	if len(line.Victims) > 0 {
		r, found := t.find(line.Victims[0].PID)
		for size := uint64(commonPageSize); found && isPageSize(size); size *= 2 {
			// The victim may have gone on growing while the table was printed.
			if listed := r.virtual * size; listed > 0 && line.virtualBytes >= listed/4*3 && line.virtualBytes < listed/2*3 {
				return size
			}
		}
	}
	if t.tableBits&commonPageSize != 0 {
		return commonPageSize
	}
	return 0
}

func (t *taskTable) usage(r row, pageSize uint64) event.ProcessUsage {
	usage := event.ProcessUsage{Process: event.Process{PID: r.pid, Comm: r.comm}, RSSBytes: r.rss * pageSize}
	if t.has("oom_score_adj") {
		usage.OOMScoreAdj = &r.adjustment
	}
	if t.has("rss_anon") {
		usage.AnonBytes, usage.ShmemBytes = new(r.anon*pageSize), new(r.shmem*pageSize)
	}
	if t.has("swapents") {
		usage.SwapBytes, usage.PageTableBytes = new(r.swap*pageSize), new(r.tablePages*pageSize+r.tableBytes)
	}
	return usage
}

func (t *taskTable) largest(pageSize uint64) (tasks []mem.Task) {
	t.sort(pageSize)
	for _, r := range t.rows[:min(len(t.rows), maxTasks)] {
		tasks = append(tasks, mem.Task{ProcessUsage: t.usage(r, pageSize)})
	}
	return tasks
}

func (t *taskTable) largestGroups(pageSize uint64) (groups []mem.Group) {
	names := t.rankNames()
	for _, name := range names[:min(len(names), maxGroups)] {
		total := t.names[name]
		groups = append(groups, mem.Group{ProcessGroup: event.ProcessGroup{Comm: name, Count: total.count, Bytes: total.pages * pageSize}})
	}
	return groups
}

// describe adds what only a victim's row says of it.
func (t *taskTable) describe(victim *event.Victim, pageSize uint64) {
	r, found := t.find(victim.PID)
	if !found {
		return
	}
	usage := t.usage(r, pageSize)
	victim.UID, victim.OOMScoreAdj = cmp.Or(victim.UID, &r.uid), cmp.Or(victim.OOMScoreAdj, usage.OOMScoreAdj)
	victim.RSSBytes = cmp.Or(victim.RSSBytes, &usage.RSSBytes)
	victim.Footprint = completed(victim.Footprint, usage.Footprint)
}

// completed fills in what one footprint lacks from another.
func completed(f, from event.Footprint) event.Footprint {
	return event.Footprint{
		AnonBytes: cmp.Or(f.AnonBytes, from.AnonBytes), ShmemBytes: cmp.Or(f.ShmemBytes, from.ShmemBytes),
		SwapBytes: cmp.Or(f.SwapBytes, from.SwapBytes), PageTableBytes: cmp.Or(f.PageTableBytes, from.PageTableBytes),
	}
}
