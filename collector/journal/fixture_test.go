package journal

import (
	"os"
	"testing"

	"github.com/oomwhy/oomwhy/collector/event"
)

// fixtureCopy returns a journal of format 1, as its first release wrote it.
// Never regenerate it: it stands for the journals on people's disks.
func fixtureCopy(t testing.TB) Options {
	t.Helper()
	options := testOptions(t)
	must(t, os.CopyFS(options.Dir, os.DirFS("testdata/format1")))
	return options
}

func edit(t testing.TB, path string, change func([]byte) []byte) {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	must(t, os.WriteFile(path, change(data), fileMode))
}

func TestFormat1Opens(t *testing.T) {
	const all = "1-4 journal(0)@1000004 1000005"
	options := fixtureCopy(t)
	events := readDir(t, options.Dir, 0)
	equal(t, "stored", events.String(), all)
	equal(t, "reason", events[0].Limitation.Reason, event.ReasonLimitExceeded)
	equal(t, "victim", events[0].Victims[0].Comm, "api")
	last, err := LastSeq(options.Dir)
	must(t, err)
	equal(t, "last seq", last, 1000005)

	j, recovered := openQuick(t, options)
	equal(t, "stream", j.StreamID(), events[0].StreamID)
	equal(t, "checkpoint", string(recovered.Checkpoint), `{"kills":3}`)
	equal(t, "mark", string(recovered.Mark), `{"at":1000005}`)
	equal(t, "replay", replayed(recovered).String(), "4 journal(0)@1000004 1000005")
	addKills(t, j, 1)
	equal(t, "continued", read(t, j, 0).String(), all+"-1000006")
}
