package journal

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/oomwhy/oomwhy/collector/event"
)

const victimEnv = "JOURNAL_TEST_VICTIM"

// appendUntilKilled plays a collector whose ring holds the numbers from 1 up. It
// resumes from its mark, and prints each event that its follower sees.
func appendUntilKilled(root string) {
	j, recovered, err := Open(Options{Dir: filepath.Join(root, "state"), RuntimeDir: root, BootID: "boot"})
	if err != nil {
		panic(err)
	}
	var mark struct{ At uint64 }
	if err := json.Unmarshal(recovered.Mark, &mark); err != nil && recovered.Mark != nil {
		panic(err)
	}
	go func() {
		panic(j.Read(context.Background(), recovered.LastSeq, true, func(e *event.Event) error {
			_, err := fmt.Println(e.Seq)
			return err
		}))
	}()
	for at := mark.At; ; {
		batch := make([]*event.Event, 1+at%4)
		for i := range batch {
			at++
			batch[i] = kill(fmt.Sprintf("%01500d", at))
		}
		awaitRelease(j, j.Append(markAt(at), batch...)-uint64(len(batch)))
	}
}

func TestKill9AtAnyInstant(t *testing.T) {
	root, random := t.TempDir(), rand.New(rand.NewPCG(1, 2))
	var seen uint64
	for range 20 {
		victim := exec.CommandContext(t.Context(), os.Args[0])
		victim.Env, victim.Stderr = append(os.Environ(), victimEnv+"="+root), os.Stderr
		stdout, err := victim.StdoutPipe()
		must(t, err)
		must(t, victim.Start())
		left := 1 + random.IntN(60)
		for lines := bufio.NewScanner(stdout); lines.Scan(); {
			var seq uint64
			_, err := fmt.Sscan(lines.Text(), &seq)
			must(t, err)
			if seq <= seen {
				t.Fatalf("seq %d was released after %d", seq, seen)
			}
			seen = seq
			if left--; left == 0 {
				must(t, victim.Process.Kill())
			}
		}
		equal(t, "end", fmt.Sprint(victim.Wait()), "signal: killed")
	}

	dir := filepath.Join(root, "state")
	last, err := LastSeq(dir)
	must(t, err)
	equal(t, "every seq seen is accounted for", last >= seen, true)
	events := readDir(t, dir, 0)
	events.accountsFor(t, last)
	// A gap is right only if this machine stalled a write for writePatience. Even
	// then each number in the ring is stored once.
	var at uint64
	for _, e := range events {
		if e.Gap == nil {
			at++
			equal(t, "number", e.Workload.Cgroup, fmt.Sprintf("/%01500d", at))
		}
	}
}
