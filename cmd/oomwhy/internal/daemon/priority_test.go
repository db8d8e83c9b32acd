package daemon

import (
	"fmt"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/oomwhy/oomwhy/collector/event"
)

func TestOnlyAKillInTheJournalIsAWarning(t *testing.T) {
	var stat unix.Stat_t
	if err := unix.Fstat(unix.Stdout, &stat); err != nil {
		t.Fatal(err)
	}
	stream := fmt.Sprintf("%d:%d", stat.Dev, stat.Ino)

	for _, c := range []struct {
		name, variable string
		kind           event.Kind
		want           string
	}{
		{"OOM kill", stream, event.KindOOMKill, "<4>{}\n"},
		{"userspace kill", stream, event.KindUserspaceKill, "<4>{}\n"},
		{"eviction", stream, event.KindEviction, "<4>{}\n"},
		{"episode", stream, event.KindPressure, "{}\n"},
		{"inherited variable", fmt.Sprintf("%d:%d", stat.Dev, stat.Ino+1), event.KindOOMKill, "{}\n"},
		{"same inode on another device", fmt.Sprintf("%d:%d", stat.Dev+1, stat.Ino), event.KindOOMKill, "{}\n"},
		{"no systemd", "", event.KindOOMKill, "{}\n"},
		{"malformed variable", "yes", event.KindOOMKill, "{}\n"},
	} {
		t.Setenv("JOURNAL_STREAM", c.variable)
		encode := withPriority(func(*event.Event) ([]byte, error) { return []byte("{}\n"), nil })
		if line, err := encode(&event.Event{Kind: c.kind}); err != nil || string(line) != c.want {
			t.Errorf("%s: got %q, %v; want %q", c.name, line, err, c.want)
		}
	}
}
