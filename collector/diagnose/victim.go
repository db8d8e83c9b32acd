package diagnose

import (
	"fmt"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/internal/mem"
)

// A neighbour of farLarger times the victim's size is the one that a reader expects the kernel to kill.
const farLarger = 2

// WhyChosen says why the kernel chose a victim that was far smaller than a neighbour:
// it adds a thousandth of the domain to a process's size for each point of
// oom_score_adj. It is empty for any other kill.
func WhyChosen(e *event.Event) string {
	f := judge(e)
	if f == nil || e.Kind != event.KindOOMKill || f.alone || len(e.Victims) == 0 || e.Victims[0].RSSBytes == nil {
		return ""
	}
	adj, rss := mem.OrZero(e.Victims[0].OOMScoreAdj), known(e.Victims[0].RSSBytes)
	added := f.size / 1000 * float64(adj)
	if added <= rss || f.firstHolder(func(h *holder) bool { return !h.own && h.held > farLarger*rss }) == nil {
		return ""
	}
	return fmt.Sprintf("A small victim: its oom_score_adj of %d counted as %s on top of its %s.", adj, formatBytes(added), formatBytes(rss))
}
