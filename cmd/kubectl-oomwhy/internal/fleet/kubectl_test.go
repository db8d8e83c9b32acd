package fleet

import (
	"bufio"
	"errors"
	"io"
	"os"
	"strings"
	"testing"
	"time"
)

func shell(script string) *Kubectl { return &Kubectl{Path: "sh", Flags: []string{"-c", script}} }

func TestTheReasonIsTheLastLineThatSaysSomething(t *testing.T) {
	for stderr, want := range map[string]string{
		"E0102 memcache.go:265] Unhandled Error\r\nerror: You must be logged in\r\n": "You must be logged in",
		"oomwhy: no journal\ncommand terminated with exit code 1\n":                  "no journal",
		"command terminated with exit code 137\n":                                    "command terminated with exit code 137",
		"error: unknown flag: --x\nSee 'kubectl get --help' for usage.\n":            "unknown flag: --x",
		strings.Repeat("noise\n", keptComplaints) + "the end":                        "the end",
		"": "kubectl failed with exit status 1",
	} {
		if _, err := shell(`printf %s "$0" >&2; exit 1`).Output(t.Context(), stderr); !errors.Is(err, kubectlError(want)) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func pipe(t *testing.T) (read, write *os.File) {
	read, write, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { read.Close(); write.Close() })
	return read, write
}

func TestALoginPromptReachesTheUser(t *testing.T) {
	stdin, keyboard := pipe(t)
	screen, stderr := pipe(t)
	k := shell(`echo "Code:" >&2; read code; printf %s "$code"`)
	k.Stdin, k.Stderr = stdin, stderr
	go func() {
		prompt, _ := bufio.NewReader(screen).ReadString('\n')
		_, _ = io.WriteString(keyboard, "saw "+prompt)
	}()
	if got, err := k.attendedOutput(t.Context()); string(got) != "saw Code:" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAWrappersChildDoesNotHoldUpAFailure(t *testing.T) {
	enough := errors.New("enough")
	// The child lives for as long as its stdout is read.
	k := shell(`(while echo; do sleep 0.1; done) & wait`)
	if _, err := k.Lines(t.Context(), time.Hour, nil, func([]byte) error { return enough }); !errors.Is(err, enough) {
		t.Errorf("got %v", err)
	}
}
