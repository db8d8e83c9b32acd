package program

import (
	"fmt"

	"github.com/oomwhy/oomwhy/collector/event"
)

// mysql is MariaDB too.
type mysql struct{}

func (mysql) Runs(p event.ProcessUsage) bool { return named(p.Comm, "mysqld", "mariadbd") }

// Advise gives no change, because what the server needs beside its pool depends on settings in its files.
func (mysql) Advise(in Incident) Advice {
	if !in.oneLarge() {
		return Advice{}
	}
	a := Advice{Fix: fmt.Sprintf("Check that innodb_buffer_pool_size is well below %s, and if it is, lower max_connections or each session's buffers.", formatBytes(in.Room/2))}
	args, seen := in.Processes[0].arguments()
	value, _ := lastValue(args, "--innodb-buffer-pool-size", "--innodb_buffer_pool_size")
	if pool := parseSize(value, letterUnits); pool > in.Room*fittingShare {
		a.Cause, a.Why = event.CauseCacheSetting, fmt.Sprintf(", and its buffer pool of %s does not fit", formatBytes(pool))
		a.Fix = fmt.Sprintf("Lower innodb_buffer_pool_size to well below %s, since its sessions and caches need the rest.", formatBytes(in.Room/2))
	} else if !seen {
		a.Cause = event.CauseUnknown
	}
	return a
}
