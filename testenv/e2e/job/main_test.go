//go:build guest

// Package job_test runs the built exec and resize on a real kernel.
package job_test

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

// The kernel rewrites its own code when the first cpuset or CPU quota comes and
// the last one goes, and an emulated CPU that is running that code can crash on
// it. One of each stays for the whole run.
const (
	anchorV1 = "cd /sys/fs/cgroup; mkdir cpuset/anchor cpu,cpuacct/anchor; echo 50000 >cpu,cpuacct/anchor/cpu.cfs_quota_us"
	anchorV2 = "cd /sys/fs/cgroup; mkdir anchor; echo 50000 >anchor/cpu.max"
)

func TestMain(m *testing.M) {
	scene.RequireGuest()
	if script := os.Getenv("UNSHARED_SCRIPT"); script != "" {
		panic(becomeUnshared(script))
	}
	if len(os.Args) > 2 && os.Args[1] == withoutCapSysResource {
		panic(becomeWithoutCapSysResource(os.Args[2:]))
	}
	if out, err := exec.Command("sh", "-ec", byVersion(anchorV1, anchorV2)).CombinedOutput(); err != nil {
		panic(fmt.Sprint(err, string(out)))
	}
	os.Exit(m.Run())
}

// becomeUnshared stands in for unshare -C -m, which busybox lacks.
func becomeUnshared(script string) error {
	runtime.LockOSThread()
	if err := syscall.Unshare(syscall.CLONE_NEWCGROUP | syscall.CLONE_NEWNS); err != nil {
		return err
	}
	return syscall.Exec("/bin/sh", []string{"sh", "-ec", script}, os.Environ())
}

// withoutCapSysResource, as this program's first argument, has it run the rest
// as root in a container would: able to make cgroups, and not to lower its OOM score.
const withoutCapSysResource = "without-cap-sys-resource"

func becomeWithoutCapSysResource(command []string) error {
	runtime.LockOSThread()
	program, err := exec.LookPath(command[0])
	if err != nil {
		return err
	}
	if err := unix.Prctl(unix.PR_CAPBSET_DROP, unix.CAP_SYS_RESOURCE, 0, 0, 0); err != nil {
		return err
	}
	return syscall.Exec(program, command, os.Environ())
}

// start runs a script in a session of its own. Like the runner, it is unkillable.
func start(t *testing.T, script string) *scene.Process {
	t.Helper()
	cmd := exec.Command("sh", "-c", script)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return scene.Start(t, cmd)
}

// expect waits for a status and for words in the output.
func expect(t *testing.T, p *scene.Process, status int, words ...string) {
	t.Helper()
	got := p.Wait()
	output := p.Stdout() + p.Stderr()
	if got != status {
		t.Errorf("exit status %d, want %d\n%s", got, status, output)
	}
	for _, word := range words {
		if !strings.Contains(output, word) {
			t.Errorf("no %q in\n%s", word, output)
		}
	}
}

func awaitOutput(t *testing.T, p *scene.Process, text string) {
	t.Helper()
	scene.Eventually(t, text, func() bool { return strings.Contains(p.Stdout(), text) || !p.Running() })
	if !strings.Contains(p.Stdout(), text) {
		t.Fatalf("ended without %q\n%s", text, p.Stderr())
	}
}

// idle starts a job that waits, with a second process in the background.
func idle(t *testing.T, flags string) *scene.Process {
	t.Helper()
	p := start(t, "exec oomwhy exec "+flags+" -- sh -c 'sleep 600 & echo up; exec sleep 600'")
	awaitOutput(t, p, "up")
	return p
}

// from makes a script start in a cgroup.
func from(c *scene.Cgroup) string { return "echo 0 >" + c.Dir + "/cgroup.procs; " }

const reportFile = "/tmp/report.json"

func report(t *testing.T) scene.JSON {
	t.Helper()
	defer os.Remove(reportFile)
	return scene.ParseJSON(t, scene.Read(t, reportFile))
}

// jobCgroups lists, in every hierarchy, the cgroups with oomwhy in their names.
func jobCgroups() (found []string) {
	_ = filepath.WalkDir("/sys/fs/cgroup", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && strings.Contains(entry.Name(), "oomwhy") {
			found = append(found, path)
		}
		return nil
	})
	return found
}

func expectNoCgroups(t *testing.T) {
	t.Helper()
	if left := jobCgroups(); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

// byVersion picks by the cgroup version.
func byVersion[T any](v1, v2 T) T {
	if scene.Unified() {
		return v2
	}
	return v1
}

// expectFiles compares a job's files; a v1 name starts with its hierarchy.
func expectFiles(t *testing.T, job string, want map[string]string) {
	t.Helper()
	for name, value := range want {
		hierarchy, file := filepath.Split(name)
		if got := scene.Read(t, filepath.Join("/sys/fs/cgroup", hierarchy, job, file)); got != value {
			t.Errorf("%s = %s, want %s", name, got, value)
		}
	}
}
