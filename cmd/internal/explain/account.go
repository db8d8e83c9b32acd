package explain

import (
	"cmp"
	"slices"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/exporter/render"
)

func accountOf(e *event.Event) *event.Account {
	if e.Domain == nil || e.Domain.Account == nil {
		return &event.Account{}
	}
	return e.Domain.Account
}

// account lists the parts, largest first. Those under a hundredth go into "other", so that it still adds up.
func account(a *event.Account) string {
	if a.SizeBytes == 0 {
		return ""
	}
	type part struct {
		name  string
		bytes *uint64
	}
	other := a.OtherBytes
	var parts []part
	for _, p := range []part{
		{"workloads", a.WorkloadBytes}, {"root cgroup", a.RootBytes}, {"left behind", a.LeftBehindBytes},
		{"processes and files", a.UnplacedBytes}, {"huge pages", a.HugePageBytes}, {"page tables", a.PageTableBytes},
		{"slab", a.SlabBytes}, {"sockets", a.SocketBytes}, {"zswap", a.ZswapBytes}, {"kernel", a.KernelBytes}, {"free", a.FreeBytes},
		{"outside the node", a.OutsideBytes}, {"balloon", a.BalloonBytes}, {"GPU", a.GPUBytes}, {"ZFS ARC", a.ARCBytes}, {"zram", a.ZramBytes},
	} {
		switch {
		case p.bytes == nil:
		case *p.bytes < max(a.SizeBytes/100, leastShown):
			other += *p.bytes
		default:
			parts = append(parts, p)
		}
	}
	slices.SortStableFunc(parts, func(a, b part) int { return cmp.Compare(*b.bytes, *a.bytes) })
	var texts []string
	for _, p := range append(parts, part{"other", &other}) {
		texts = append(texts, notable(p.name+" %s", p.bytes))
	}
	size := event.FormatBytes(a.SizeBytes)
	if a.NUMANodes != "" {
		size += " on NUMA nodes " + render.Elide(render.Text(a.NUMANodes), 16)
	}
	return withMoment(size+": "+join(texts...), a.Read)
}

func (p page) swap(s *event.Swap) []row {
	if s == nil {
		return nil
	}
	used := formatSize("%s used", s.UsedBytes)
	if used != "" {
		used += formatSize(" of %s", s.LimitBytes)
	}
	switch s.State {
	case event.SwapNone:
		return ranked(minor, p.field("Swap", "none on this node"))
	case event.SwapForbidden:
		return ranked(useful, p.field("Swap", "forbidden to this cgroup"))
	case event.SwapFull:
		return ranked(major, p.field("Swap", "full", used))
	}
	return ranked(useful, p.field("Swap", cmp.Or(used, "available")))
}
