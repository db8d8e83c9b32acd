package proc

import (
	"errors"
	"fmt"
	"os"
	"testing"
)

func TestReadKeepsTheReserve(t *testing.T) {
	meminfo := func(totalMiB, availableMiB int) string {
		return fmt.Sprintf("MemTotal: %d kB\nMemFree: 0 kB\nMemAvailable: %d kB\n", totalMiB<<10, availableMiB<<10)
	}
	for _, c := range []struct {
		meminfo string
		reserve Reserve
		want    string
	}{
		{meminfo(10000, 201), FirstRead, "java\x00-X"},
		{meminfo(10000, 199), FirstRead, ""},
		{meminfo(10000, 1251), Reread, "java\x00-X"},
		{meminfo(10000, 1249), Reread, ""},
		{meminfo(500, 32), FirstRead, "java\x00-X"},
		{meminfo(500, 31), FirstRead, ""},
		{"MemTotal: 1000 kB\nMemFree: 0 kB\n", FirstRead, "java\x00-X"},
	} {
		dir := t.TempDir()
		if err := errors.Join(os.Mkdir(dir+"/7", 0o755), os.WriteFile(dir+"/7/cmdline", []byte("java\x00-Xmx1g\x00"), 0o644),
			os.WriteFile(dir+"/meminfo", []byte(c.meminfo), 0o644)); err != nil {
			t.Fatal(err)
		}
		if got := ReadCmdline(dir, 7, 7, c.reserve); got != c.want {
			t.Errorf("with a reserve of %v and\n%sgot %q, want %q", c.reserve, c.meminfo, got, c.want)
		}
	}
}
