//go:build !linux

package workload

import (
	"errors"
	"os"
)

// open fails, since only Linux has these runtimes. The kubectl plugin needs no more of this package than what a cgroup's path says.
func (rootfs) open(string, uint32) (*os.File, int64, error) { return nil, 0, errors.ErrUnsupported }
