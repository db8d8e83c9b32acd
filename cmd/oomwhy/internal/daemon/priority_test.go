package daemon

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/oomwhy/oomwhy/collector/event"
)

func TestOnlyAKillInTheJournalIsAWarning(t *testing.T) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	journal, redirected := os.NewFile(uintptr(pair[0]), "journal"), os.NewFile(uintptr(pair[1]), "redirected")
	defer journal.Close()
	defer redirected.Close()
	var stat unix.Stat_t
	if err := unix.Fstat(pair[0], &stat); err != nil {
		t.Fatal(err)
	}
	stream := fmt.Sprintf("%d:%d", stat.Dev, stat.Ino)

	for _, c := range []struct {
		name, variable string
		stdout         io.Writer
		kind           event.Kind
		want           string
	}{
		{"OOM kill", stream, journal, event.KindOOMKill, "<4>{}\n"},
		{"userspace kill", stream, journal, event.KindUserspaceKill, "<4>{}\n"},
		{"eviction", stream, journal, event.KindEviction, "<4>{}\n"},
		{"episode", stream, journal, event.KindPressure, "{}\n"},
		{"inherited variable", stream, redirected, event.KindOOMKill, "{}\n"},
		{"same inode on another device", fmt.Sprintf("%d:%d", stat.Dev+1, stat.Ino), journal, event.KindOOMKill, "{}\n"},
		{"no systemd", "", journal, event.KindOOMKill, "{}\n"},
		{"no file", stream, &bytes.Buffer{}, event.KindOOMKill, "{}\n"},
	} {
		t.Setenv("JOURNAL_STREAM", c.variable)
		encode := withPriority(c.stdout, func(*event.Event) ([]byte, error) { return []byte("{}\n"), nil })
		if line, err := encode(&event.Event{Kind: c.kind}); err != nil || string(line) != c.want {
			t.Errorf("%s: got %q, %v; want %q", c.name, line, err, c.want)
		}
	}
}
