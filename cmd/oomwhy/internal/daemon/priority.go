package daemon

import (
	"github.com/coreos/go-systemd/v22/journal"

	"github.com/oomwhy/oomwhy/collector/event"
)

// warningPrefix is syslog's level 4. journald takes it off the line and stores it as the priority.
const warningPrefix = "<4>"

// withPriority has a kill logged as a warning if stdout is systemd's journal. Any other stdout stays pure JSON Lines.
func withPriority(encode func(*event.Event) ([]byte, error)) func(*event.Event) ([]byte, error) {
	// An error means that JOURNAL_STREAM is not what systemd sets.
	if isJournal, _ := journal.StdoutIsJournalStream(); !isJournal {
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
