package bpf

import (
	"fmt"
	"testing"

	"golang.org/x/sys/unix"
)

func TestInitIsAKillerOnlyOnTalos(t *testing.T) {
	for _, test := range []struct{ killer, release, want string }{
		{"earlyoom", "6.18.1-talos", "earlyoom=1 machined=2 init=2 "},
		{"earlyoom", "6.12.0-amd64", "earlyoom=1 machined=2 "},
		{"init", "6.18.1-talos", "init=1 machined=2 "},
	} {
		var got string
		for _, entry := range killerEntries([]string{test.killer}, test.release) {
			comm := entry.Key.([16]byte)
			got += fmt.Sprintf("%s=%d ", unix.ByteSliceToString(comm[:]), entry.Value)
		}
		if got != test.want {
			t.Errorf("%+v: got %s", test, got)
		}
	}
}
