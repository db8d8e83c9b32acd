package daemon

import (
	"fmt"
	"io"
	"os"
	"syscall"

	"github.com/oomwhy/oomwhy/collector/event"
)

// warningPrefix is syslog's level 4. journald takes it off the line and stores it as the priority.
const warningPrefix = "<4>"

// withPriority has a kill logged as a warning if stdout is systemd's journal. Any other stdout stays pure JSON Lines.
func withPriority(stdout io.Writer, encode func(*event.Event) ([]byte, error)) func(*event.Event) ([]byte, error) {
	if !isJournalStream(stdout) {
		return encode
	}
	return func(e *event.Event) ([]byte, error) {
		line, err := encode(e)
		if err != nil || !e.IsKill() {
			return line, err
		}
		return append([]byte(warningPrefix), line...), nil
	}
}

// isJournalStream compares the device and the inode, because a process whose stdout was redirected still inherits the variable.
func isJournalStream(stdout io.Writer) bool {
	file, ok := stdout.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	if err != nil {
		return false
	}
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && os.Getenv("JOURNAL_STREAM") == fmt.Sprintf("%d:%d", stat.Dev, stat.Ino)
}
