package proc

import (
	"fmt"
	"strings"
	"testing"
)

// The flags of a running task and of an exiting one.
const running, exiting = 4194560, 4195588

func statLine(name string, flags int) string {
	return fmt.Sprintf("7 (%s) R 1 7 7 0 -1 %d 900 0 0 0 1 2 0 0 20 0 1 0 500 8192 2 18446744073709551615 1024 2048 140737488347136 0 0\n", name, flags)
}

func TestParseStat(t *testing.T) {
	whole := statLine("dd", running)
	for text, want := range map[string]Stat{
		whole:                           {StartTicks: 500, StackStart: 140737488347136},
		statLine("a) R 1\n(b", exiting): {StartTicks: 500, StackStart: 140737488347136, Exiting: true},
		whole[:60]:                      {},
		strings.Replace(whole, " 500 ", " x ", 1): {},
		"": {},
	} {
		if got, ok := parseStat(text); got != want || ok != (want != Stat{}) {
			t.Errorf("%q gives %+v and %t", text, got, ok)
		}
	}
}
