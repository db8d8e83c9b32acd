package host

import "github.com/prometheus/procfs"

func (l linux) RecentStall() *float64 {
	proc, err := procfs.NewFS(l.procfs)
	if err != nil {
		return nil
	}
	stats, err := proc.PSIStatsForResource("memory")
	if err != nil || stats.Some == nil {
		return nil
	}
	return new(stats.Some.Avg10 / 100)
}
