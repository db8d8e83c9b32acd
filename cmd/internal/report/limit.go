package report

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/oomwhy/oomwhy/collector/event"
)

// defaultMaxBytes is the size of a daemon's journal, whose events are larger than their rows.
const defaultMaxBytes = 64 << 20

// These are what a row and each of its parts take with their
// entries in a map, and without their text. BenchmarkManyWorkloads checks them.
const (
	groupBytes     = 920
	causeBytes     = 400
	nodeBytes      = 80
	incidentsBytes = 240
	changeBytes    = 32
)

func (b *Builder) checkSize() error {
	limit := cmp.Or(b.MaxBytes, defaultMaxBytes)
	if b.held <= limit {
		return nil
	}
	return fmt.Errorf("too many different workloads, causes and nodes for one report: its rows passed the limit of %s at %s; "+
		"ask for fewer with --since, --until, --namespace or --workload, or list the events with tail",
		event.FormatBytes(uint64(limit)), event.FormatCount(len(b.groups), "workload", "workloads"))
}

// keep stores a copy of text and counts it. The text itself may be a part of a long line, which it would keep in memory.
func (b *Builder) keep(kept *string, text string) {
	if *kept != text {
		b.held += len(text) - len(*kept)
		*kept = strings.Clone(text)
	}
}

func (b *Builder) keepChanges(kept *[]event.Change, changes []event.Change) {
	for _, c := range *kept {
		b.held -= changeBytes + len(c.Setting) + len(c.Value)
	}
	*kept = nil
	for _, c := range changes {
		b.held += changeBytes + len(c.Setting) + len(c.Value)
		*kept = append(*kept, event.Change{Setting: strings.Clone(c.Setting), Value: strings.Clone(c.Value)})
	}
}

func (b *Builder) keepWorkload(kept *event.Workload, w event.Workload) {
	before := textsOf(kept)
	for i, text := range textsOf(&w) {
		b.keep(before[i], *text)
		*text = *before[i]
	}
	*kept = w
}

func textsOf(w *event.Workload) []*string {
	return []*string{
		&w.Cgroup, &w.Runtime, &w.ContainerID, &w.Name, &w.Image, &w.Namespace, &w.Pod, &w.PodUID, (*string)(&w.QoS),
		&w.Unit, &w.Job, &w.Owner, &w.OwnerKind, &w.Series,
	}
}
