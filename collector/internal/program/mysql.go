package program

import (
	"fmt"

	"github.com/oomwhy/oomwhy/collector/event"
)

// mysql is MariaDB too.
type mysql struct{}

func (mysql) Runs(p event.ProcessUsage) bool { return named(p.Comm, "mysqld", "mariadbd") }

// Advise only names the settings, since they are in files that are not read.
func (mysql) Advise(in Incident) Advice {
	if !in.oneLarge() {
		return Advice{}
	}
	return Advice{Fix: fmt.Sprintf("Check that innodb_buffer_pool_size is no more than %s, and if it is, lower max_connections or each session's buffers.", formatBytes(in.Room/2))}
}
