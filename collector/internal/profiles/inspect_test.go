package profiles

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Where the made-up process has its program, and the code that it compiled.
const programAt, compiledAt = 0x400000, 0x10000000

var madeUp = identity{pids: [4]uint32{812, 1}, started: 5 * time.Second, stackStart: 4096}

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// madeUpProc returns a mount of proc with one process, and that process's root.
func madeUpProc(t *testing.T) (procfs, root string) {
	procfs = t.TempDir()
	dir := procfs + "/812"
	root = dir + "/root"
	var stat syscall.Stat_t
	must(t, os.MkdirAll(root+"/tmp", 0o755), os.WriteFile(root+"/app", []byte("program"), 0o644), syscall.Stat(root+"/app", &stat))
	must(t,
		os.WriteFile(dir+"/stat", []byte("812 (a) b) S"+strings.Repeat(" 0", 18)+" 500 0 0 0 0 0 4096 0\n"), 0o644),
		os.WriteFile(dir+"/maps", fmt.Appendf(nil, "00400000-00500000 r-xp 00001000 fe:00 %d /app\n10000000-10001000 rwxp 00000000 00:00 0 \n", stat.Ino), 0o644))
	return procfs, root
}

// contents returns what the files that an inspection opens hold: the program's, and the perf map's.
func contents(t *testing.T, procfs string) (texts [2]string) {
	found, files := inspect(procfs, madeUp, []uint64{programAt, compiledAt, 1})
	must(t, found.err)
	defer closeFiles(files)
	for i, id := range []fileID{found.mappings[0].file, {}} {
		if file := files[id]; file != nil {
			text, err := io.ReadAll(file)
			must(t, err)
			texts[i] = string(text)
		}
	}
	return texts
}

func TestInspectOpensOnlyTheProcessesOwnFiles(t *testing.T) {
	outside := filepath.Join(t.TempDir(), "perf-1.map")
	must(t, os.WriteFile(outside, []byte("outside"), 0o644))
	for name, test := range map[string]struct {
		arrange func(root string) error
		want    [2]string
	}{
		"a perf map":       {func(root string) error { return os.WriteFile(root+"/tmp/perf-1.map", []byte("map"), 0o644) }, [2]string{"program", "map"}},
		"a pipe":           {func(root string) error { return syscall.Mkfifo(root+"/tmp/perf-1.map", 0o644) }, [2]string{"program"}},
		"a link to a file": {func(root string) error { return os.Symlink(outside, root+"/tmp/perf-1.map") }, [2]string{"program"}},
		"a link to a directory": {func(root string) error {
			return errors.Join(os.Remove(root+"/tmp"), os.Symlink(filepath.Dir(outside), root+"/tmp"))
		}, [2]string{"program"}},
		"a replaced program": {func(root string) error {
			return errors.Join(os.WriteFile(root+"/new", []byte("new"), 0o644), os.Rename(root+"/new", root+"/app"))
		}, [2]string{}},
	} {
		procfs, root := madeUpProc(t)
		must(t, test.arrange(root))
		if got := contents(t, procfs); got != test.want {
			t.Errorf("%s: opened %q, want %q", name, got, test.want)
		}
	}
}

func TestInspectKnowsAReusedPIDAndAnExec(t *testing.T) {
	procfs, _ := madeUpProc(t)
	reused, execed := madeUp, madeUp
	reused.started, execed.stackStart = time.Second, 8192
	for _, id := range []identity{reused, execed} {
		if found, _ := inspect(procfs, id, nil); !errors.Is(found.err, errGone) {
			t.Errorf("%v was taken for %v", id, madeUp)
		}
	}
}
