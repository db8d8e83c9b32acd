package host

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"golang.org/x/sys/unix"

	"github.com/oomwhy/oomwhy/cgroupfs"
)

// These are the flags of a task.
const running, exiting = 0x400000, 0x400004

func statLine(flags int) string {
	return fmt.Sprintf("7 (dd) R 1 7 7 0 -1 %d%s\n", flags, strings.Repeat(" 0", 30))
}

func TestAnExitingTaskIsNotBelievedToBeInTheRootOfV1(t *testing.T) {
	for name, test := range map[string]struct {
		layout             cgroupfs.Layout
		cgroup, stat, want string
	}{
		"running":                           {cgroupfs.V1, "4:memory:/\n", statLine(running), "/"},
		"exiting":                           {cgroupfs.V1, "4:memory:/\n", statLine(exiting), ""},
		"reaped since its cgroup was read":  {cgroupfs.V1, "4:memory:/\n", "", ""},
		"exiting since its cgroup was read": {cgroupfs.V1, "4:memory:/a\n", statLine(exiting), "/a"},
		"exiting on v2":                     {cgroupfs.V2, "0::/\n", statLine(exiting), "/"},
	} {
		// The clock of a bubble stands still during the read, however busy the machine is.
		synctest.Test(t, func(t *testing.T) {
			dir := t.TempDir()
			write(t, dir, "7/cgroup", test.cgroup)
			write(t, dir, "7/stat", test.stat)
			if got := newCgroups(dir, &cgroupfs.Hierarchy{Layout: test.layout}).of(7); got != test.want {
				t.Errorf("%s: the cgroup is %q, want %q", name, got, test.want)
			}
		})
	}
}

func TestATaskWhoseStatBlocksIsBelievedToBeInTheRoot(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "7/cgroup", "4:memory:/\n")
	pipe := filepath.Join(dir, "7/stat")
	must(t, unix.Mkfifo(pipe, 0o600))
	writer, err := os.OpenFile(pipe, os.O_RDWR, 0)
	must(t, err)
	defer writer.Close()
	c := newCgroups(dir, &cgroupfs.Hierarchy{Layout: cgroupfs.V1})
	if first, second := c.of(7), c.of(7); first != "/" || second != "/" {
		t.Errorf("got %q and %q", first, second)
	}
}
