//go:build guest

package symbols

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

var confined = resolver{actingFlag, fileTime}

// These are added to the acts here because only a confined child may do them.
func init() {
	acts["grow"] = func() answer {
		for kept := [][]byte{}; ; {
			kept = append(kept, bytes.Repeat([]byte{1}, scene.MiB))
		}
	}
	acts["spin"] = func() answer {
		for {
			runtime.Gosched()
		}
	}
	// It answers with the calls that the filter let through.
	acts["call"] = func() (a answer) {
		_, openErr := unix.Open(self, unix.O_RDONLY, 0)
		_, socketErr := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM, 0)
		_, forkErr := syscall.ForkExec("/none", nil, nil)
		for call, err := range map[string]error{
			"open": openErr, "socket": socketErr, "fork": forkErr, "execve": unix.Exec("/none", nil, nil),
			"kill": unix.Kill(os.Getpid(), 0), "setrlimit": unix.Setrlimit(unix.RLIMIT_CORE, &unix.Rlimit{}),
		} {
			if !errors.Is(err, unix.ENOSYS) {
				a.Problem += fmt.Sprintf("%s: %v; ", call, err)
			}
		}
		a.Names = []string{"done"}
		return a
	}
}

// without takes capabilities from the children that this test starts. The thread ends with the test, since it stays locked.
func without(t *testing.T, capabilities ...uintptr) {
	runtime.LockOSThread()
	for _, capability := range capabilities {
		if err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0); err != nil {
			t.Fatal(err)
		}
	}
}

func TestGuestChildIsConfined(t *testing.T) {
	scene.RequireGuest()
	scene.Set(t, "/proc/self/oom_score_adj", -1000)
	t.Setenv("TOKEN", "secret")
	// The unit and the pod may not change their user.
	for user, lacking := range map[int][]uintptr{nobody: nil, 0: {unix.CAP_SETUID, unix.CAP_SETGID}} {
		t.Run(fmt.Sprint("user ", user), func(t *testing.T) {
			without(t, lacking...)
			c, err := confined.start(t.Context(), []*os.File{opened(t, []byte("call"))})
			if err != nil {
				t.Fatal(err)
			}
			defer c.stop()
			proc := fmt.Sprint("/proc/", c.process.Pid)
			threads, _ := filepath.Glob(proc + "/task/*/status")
			for _, thread := range threads {
				for field, want := range map[string]int64{"Uid:": int64(user), "CapPrm:": 0, "CapEff:": 0, "NoNewPrivs:": 1, "Seccomp:": 2} {
					if got := scene.Field(t, thread, field); got != want {
						t.Errorf("%s has %s %d, want %d", thread, field, got, want)
					}
				}
			}
			if score, environment := scene.Read(t, proc+"/oom_score_adj"), scene.Read(t, proc+"/environ"); len(threads) < 2 || score != "0" || environment != "" {
				t.Errorf("%d threads, with oom_score_adj %s and the environment %q", len(threads), score, environment)
			}
			if a, err := c.ask(t.Context(), &question{Addresses: []uint64{0}}); err != nil || a.Problem != "" || a.Names[0] != "done" {
				t.Errorf("got %+v, %v", a, err)
			}
		})
	}
}

func TestGuestChildEndsAtItsLimits(t *testing.T) {
	scene.RequireGuest()
	kills := scene.KernelKills(t)
	expectOnlyItsNamesLost(t, confined, fileOf(t, []byte("grow")), errNoAnswer.Error())
	expectOnlyItsNamesLost(t, resolver{actingFlag, 2 * time.Second}, fileOf(t, []byte("spin")), errTooSlow.Error())
	expectSmallChildren(t, kills)
}

// expectSmallChildren checks that each child so far ended by its own limit, and has been waited for.
func expectSmallChildren(t *testing.T, killsBefore int64) {
	t.Helper()
	var usage unix.Rusage
	if err := unix.Getrusage(unix.RUSAGE_CHILDREN, &usage); err != nil {
		t.Fatal(err)
	}
	t.Logf("the largest child held %d MiB", usage.Maxrss>>10)
	if usage.Maxrss>>10 > 144 || scene.KernelKills(t) != killsBefore {
		t.Errorf("a child went past its limit, with %d OOM kills", scene.KernelKills(t)-killsBefore)
	}
	if _, err := unix.Wait4(-1, nil, unix.WNOHANG, nil); !errors.Is(err, unix.ECHILD) {
		t.Errorf("a child is left: %v", err)
	}
}

// padded returns a file that is that large, with zeros that take no room.
func padded(t *testing.T, content []byte, size int64) File {
	t.Helper()
	f := fileOf(t, content)
	if err := os.Truncate(f.File.Name(), size); err != nil {
		t.Fatal(err)
	}
	return f
}

// withSize changes what the header of a fixture's section says of its size.
func withSize(file []byte, section int, size uint64) []byte {
	const headerSize, sizeField = 64, 32
	littleEndian.PutUint64(file[codeEnd+section*headerSize+sizeField:], size)
	return file
}

func TestGuestHugeAndBrokenFiles(t *testing.T) {
	scene.RequireGuest()
	const sectionNames, symbols, huge = 1, 2, 1 << 40
	kills, shipped := scene.KernelKills(t), resolver{childFlag, fileTime}
	whole, err := os.ReadFile("/bin/busybox")
	if err != nil {
		t.Fatal(err)
	}
	expectOnlyItsNamesLost(t, shipped, fileOf(t, whole[:len(whole)/2]), "not a whole ELF file")
	// debug/elf reads this table whole.
	expectOnlyItsNamesLost(t, shipped, padded(t, withSize(program("name"), sectionNames, huge/2), huge), errNoAnswer.Error())
	expectOnlyItsNamesLost(t, resolver{childFlag, 2 * time.Second}, padded(t, withSize(program("name"), symbols, huge/2), huge), errTooSlow.Error())

	nested := "_Z1fI" + strings.Repeat("P", maxMangled-8) + "iEv"
	results := resolved(t, shipped, padded(t, program("name"), huge), fileOf(t, program(nested)))
	if results[0].Frames[0].Name != "name" {
		t.Errorf("a file that is merely large gives %+v", results[0])
	}
	expectPrintable(t, results[1].Frames[0].Name)
	expectSmallChildren(t, kills)
}
