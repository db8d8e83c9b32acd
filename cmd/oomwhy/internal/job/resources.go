// Package job runs a command in a cgroup of its own, on cgroup v1 or v2, and
// says whether the OOM killer ended it and why.
//
// It keeps no state outside the cgroups. One that it made has the sticky bit,
// and is live for as long as its exec holds a flock on the directory.
package job

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/workload"
)

const (
	namePrefix  = workload.ExecPrefix
	scopeSuffix = ".scope"
	maxName     = 100
	// minLimit catches a size whose unit was forgotten.
	minLimit = 1 << 20
	// period is the microseconds over which a CPU quota is granted.
	period = 100_000
	// minCPUs is the kernel's smallest quota, and maxCPUs its largest machine.
	minCPUs, maxCPUs = 0.01, 8192
)

// Resources are what a job is given. Nil or empty leaves one as it is.
type Resources struct {
	Request, Limit *uint64
	CPUs           *float64
	// Cpuset is a list of CPUs, or "auto" for those that other jobs use least.
	Cpuset string
}

func (r Resources) check() error {
	switch {
	case r.Limit != nil && *r.Limit < minLimit:
		return fmt.Errorf("a memory limit of %s is too small to start a process; give at least 1M, with its unit", event.FormatBytes(*r.Limit))
	case r.Limit != nil && r.Request != nil && *r.Request > *r.Limit:
		return fmt.Errorf("the memory request of %s is above the limit of %s; lower --memory-request or raise --memory-limit",
			event.FormatBytes(*r.Request), event.FormatBytes(*r.Limit))
	case r.CPUs != nil && (math.IsNaN(*r.CPUs) || *r.CPUs < minCPUs || *r.CPUs > maxCPUs):
		return fmt.Errorf("--cpus must be from %v to %v, such as 2, 0.5 or 500m", minCPUs, maxCPUs)
	}
	if r.autoCpuset() {
		return nil
	}
	_, err := parseCPUList(r.Cpuset)
	return err
}

func (r Resources) autoCpuset() bool {
	return strings.EqualFold(strings.TrimSpace(r.Cpuset), autoCpuset)
}

// limits turns resources into what the kernel is told.
func (r Resources) limits() limits {
	l := limits{Request: r.Request, Memory: r.Limit, Auto: r.autoCpuset()}
	if !l.Auto {
		l.Cpuset = listOf(members(r.Cpuset))
	}
	if r.Limit != nil {
		// Otherwise a job over its limit is swapped out instead of stopped.
		l.Swap = new(uint64(0))
	}
	if r.CPUs != nil {
		// In whole hundredths, which is all that older systemds take.
		hundredths := uint64(math.Round(*r.CPUs * 100))
		l.Weight, l.Quota = &hundredths, new(hundredths*period/100)
	}
	return l
}

// checkName admits what is both a directory's name and part of a systemd unit's.
func checkName(name string) error {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"
	switch {
	case name == "" || len(name) > maxName || strings.Trim(name, allowed) != "":
		return fmt.Errorf("%q is not a job name; use up to %d letters, digits, dots, dashes and underscores", name, maxName)
	case strings.HasSuffix(name, scopeSuffix):
		return errors.New("a job name cannot end in .scope; leave that off")
	}
	return nil
}
