package cgroupfs

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const (
	procLine = "22 1 0:20 / /proc rw,relatime - proc proc rw\n"
	v2Line   = "30 24 0:26 / /sys/fs/cgroup rw,nosuid shared:9 master:2 - cgroup2 cgroup2 rw,nsdelegate\n"
	v1Line   = "33 25 0:29 / /sys/fs/cgroup/memory rw,relatime - cgroup cgroup rw,memory\n"
)

func TestParseMounts(t *testing.T) {
	v1 := Mount{Dir: "/sys/fs/cgroup/memory", Root: "/", Version: 1, Options: []string{"rw", "memory"}}
	v2 := Mount{Dir: "/sys/fs/cgroup", Root: "/", Version: 2, Options: []string{"rw", "nsdelegate"}}
	at := func(dir, root string) []Mount {
		return []Mount{{Dir: dir, Root: root, Version: 2, Options: []string{"rw"}}}
	}
	for text, want := range map[string][]Mount{
		"":                               nil,
		procLine:                         nil,
		procLine + v2Line:                {v2},
		v1Line + v2Line:                  {v1, v2},
		strings.TrimSuffix(v1Line, "\n"): {v1},
		"odd\n- - -\n1 2 0:3 / /c rw - cgroup2\n" + v1Line: {v1},
		"1 2 0:3 / /sys/fs/cgroup rw - tmpfs cgroup2 rw\n": nil,
		"1 2 0:3 /../.. /host rw - cgroup2 none rw\n":      at("/host", "/../.."),
		"1 2 0:3 / /c rw - cgroup2  rw\n":                  at("/c", "/"),
		"1 2 0:3 / /c rw - cgroup2 - rw\n":                 at("/c", "/"),
		`1 2 0:3 /a\134040 /b\040-\012 rw - cgroup2 x rw`:  at("/b -\n", `/a\040`),
		`1 2 0:3 /a\777 /b\04 rw - cgroup2 x rw`:           at(`/b\04`, `/a\777`),
	} {
		if diff := cmp.Diff(want, parseMounts(text)); diff != "" {
			t.Errorf("%q (-want +got):\n%s", text, diff)
		}
	}
}

// FuzzMountinfo also shows that no text hides a good line after it, whatever that line's paths.
func FuzzMountinfo(f *testing.F) {
	f.Add(procLine+v1Line+v2Line, "/a b\\040\n")
	f.Add("1 2 3 4 5 6 - cgroup", "-")
	f.Fuzz(func(t *testing.T, text, name string) {
		escaped := "/" + strings.NewReplacer(" ", `\040`, "\t", `\011`, "\n", `\012`, `\`, `\134`).Replace(name)
		mounts := parseMounts(fmt.Sprintf("%s\n1 2 0:3 %s %[2]s rw - cgroup2 none rw\n", text, escaped))
		if len(mounts) == 0 || mounts[len(mounts)-1].Dir != "/"+name || mounts[len(mounts)-1].Root != "/"+name {
			t.Fatalf("got %+v", mounts)
		}
	})
}

func TestOpenNamesTheFix(t *testing.T) {
	empty, procfs := t.TempDir(), t.TempDir()
	if err := os.Mkdir(filepath.Join(procfs, "self"), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(procfs, "self/mountinfo"), []byte(procLine), 0o644); err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct{ dir, procfs, want string }{
		{"", empty, "mount proc"},
		{"", procfs, "no cgroup mount has the memory controller"},
		{empty, procfs, empty + " is not a cgroup mount; name the host's"},
		{empty + "/missing", procfs, "no such file or directory; name the host's"},
	} {
		if _, err := Open(test.dir, test.procfs); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("Open(%q, %q) = %v, want %q", test.dir, test.procfs, err, test.want)
		}
	}
}
