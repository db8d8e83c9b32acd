package collector

import (
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/internal/mem"
)

// lineage is the same for a workload and the one that replaces it at a restart.
// Labels alone are not enough: all login sessions share theirs.
type lineage struct {
	labels event.Labels
	name   string
}

func lineageOf(w *event.Workload) lineage { return lineage{w.Labels(), w.DisplayName()} }

// addRecords puts each remembered kill on the row of its cgroup or, if that is
// gone, of the workload that took its place. With neither, it gets a row of its own.
func (v *view) addRecords(rows []event.WorkloadStatus) []event.WorkloadStatus {
	records := v.Ledger.Members()
	if len(records) == 0 {
		return rows
	}
	byCgroup, byLineage := map[string]int{}, map[lineage]int{}
	for i := range rows {
		byCgroup[rows[i].Workload.Cgroup], byLineage[lineageOf(&rows[i].Workload)] = i, i
	}
	live := len(rows)
	for _, record := range records {
		key := lineageOf(&record.Workload)
		i, found := byCgroup[record.Workload.Cgroup]
		if !found {
			i, found = byLineage[key]
		}
		if !found {
			if !record.Until.IsZero() && time.Now().After(record.Until) {
				continue
			}
			i, byLineage[key] = len(rows), len(rows)
			rows = append(rows, event.WorkloadStatus{})
		}
		row := &rows[i]
		if i >= live {
			// A group, such as the root, can have had a kill without being listed.
			c := v.Cgroups.Find(record.Workload.Cgroup, 0)
			row.Workload, row.Gone = record.Workload, c == nil || c.Removed()
		}
		// A StatefulSet's next pod has the same name, and was not evicted.
		if row.Workload.PodUID == record.Workload.PodUID {
			row.LastEvictionSeq, row.LastEvictionTime = record.LastEvictionSeq, record.LastEvictionTime
		}
		row.OOMEvents, row.OOMErrors = row.OOMEvents+record.OOMEvents, row.OOMErrors+record.OOMErrors
		if last := record.LastOOMError; last != nil && last.Seq >= mem.OrZero(row.LastOOMError).Seq {
			row.LastOOMError = new(*last)
		}
		if record.Limitation != nil && record.LastKillSeq >= row.LastKillSeq {
			row.Limitation, row.LastKillSeq, row.LastKillTime = record.Limitation, record.LastKillSeq, record.LastKillTime
		}
	}
	return rows
}
