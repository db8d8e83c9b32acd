package lookup

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/oomwhy/oomwhy/cmd/internal/pick"
	"github.com/oomwhy/oomwhy/collector/event"
)

const (
	// namesakeWindow is how many of the latest events are searched for namesakes, so that a long journal costs no more.
	namesakeWindow = 1000
	shownNamesakes = 3
)

// sayChoice tells the user which workload was chosen, if the name fits others too.
func (s stream) sayChoice(ctx context.Context, name string, chosen *event.Event) {
	own := chosen.Workload
	others := map[string]bool{}
	// The chosen event is already in hand, and a failure here only loses the notice.
	_ = s.read(ctx, s.last-min(s.last, namesakeWindow), func(e *event.Event) error {
		if pick.Named(e.Workload, name) && e.Workload.DisplayName() != own.DisplayName() {
			others[e.Workload.DisplayName()] = true
		}
		return nil
	})
	if len(others) == 0 {
		return
	}
	names := slices.Sorted(maps.Keys(others))
	list := strings.Join(names[:min(len(names), shownNamesakes)], ", ")
	if more := len(names) - shownNamesakes; more > 0 {
		list += fmt.Sprintf(" and %d more", more)
	}
	s.Notice(fmt.Sprintf("%q fits several workloads; this is %s, not %s", name, own.DisplayName(), list))
}
