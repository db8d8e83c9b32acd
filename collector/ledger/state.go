package ledger

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
)

// stateVersion rises when an older release would misread the stored state.
const stateVersion = 1

type state struct {
	Version int          `json:"version"`
	Totals  event.Totals `json:"totals"`
	// Series has the dead ones first, in their order of eviction.
	Series []*series `json:"series,omitempty"`
}

// MarshalJSON returns the state to store: everything but the holds and limits.
func (l *Ledger) MarshalJSON() ([]byte, error) {
	all := make([]*series, 0, len(l.series.entries))
	for element := l.dead.Front(); element != nil; element = element.Next() {
		all = append(all, element.Value.(*series))
	}
	for _, s := range l.series.entries {
		if s.place == nil {
			all = append(all, s)
		}
	}
	slices.SortFunc(all[l.dead.Len():], func(a, b *series) int {
		return cmp.Compare(a.Labels.Workload, b.Labels.Workload)
	})
	return json.Marshal(state{Version: stateVersion, Totals: l.totals, Series: all})
}

// UnmarshalJSON replaces the counters of a Ledger made by New, or changes
// nothing and returns an error. No series is evicted until the next Expire, so
// that the live workloads have time to Hold theirs.
func (l *Ledger) UnmarshalJSON(data []byte) error {
	var stored state
	if err := json.Unmarshal(data, &stored); err != nil {
		return fmt.Errorf("stored counters: %w", err)
	}
	if stored.Version != stateVersion {
		return fmt.Errorf("stored counters have version %d, and this oomwhy reads version %d", stored.Version, stateVersion)
	}
	var restored table[event.Labels, *series]
	for _, s := range stored.Series {
		if s == nil || restored.entries[s.Labels] != nil {
			return errors.New("stored counters: a series is empty or repeated")
		}
		restored.put(s.Labels, s)
	}
	l.totals, l.series, l.restoring = stored.Totals, restored, true
	l.dead.Init()
	for _, s := range stored.Series {
		if l.held(s.Labels) {
			s.Since = time.Time{}
		} else {
			s.place = l.dead.PushBack(s)
		}
	}
	return nil
}
