package collector

import (
	"context"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
)

// inspectWait is how long Inspect waits for /proc. The loop goes on meanwhile.
const inspectWait = 2 * time.Second

// Inspect returns the last minute and the largest processes of the live workload at a cgroup.
// It fails until the collector is ready, and with event.ErrNoWorkload if there is no such workload.
func (c *Collector) Inspect(ctx context.Context, cgroup string) (*event.WorkloadDetail, error) {
	detail, err := ask(ctx, c, func() *event.WorkloadDetail { return c.view().Detail(cgroup) })
	if err != nil {
		return nil, err
	}
	if detail == nil {
		return nil, event.ErrNoWorkload
	}
	detail.Processes, detail.ProcessCount = c.evidence.LiveProcesses(cgroup, inspectWait)
	return detail, nil
}
