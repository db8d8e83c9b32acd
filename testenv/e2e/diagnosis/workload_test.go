//go:build guest

package diagnosis

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

// stepsVariable makes the test binary a workload. The steps are in the
// environment so that a test is free to choose the command line.
const stepsVariable = "WORKLOAD_STEPS"

const page = 4096

// steps are what a workload can do. Each takes one number, which is in MiB unless it says otherwise.
var steps = map[string]func(n int) error{
	"heap":    func(size int) error { return touched(size, 0) },
	"huge":    func(size int) error { return touched(size, unix.MAP_HUGETLB) },
	"leak":    leak,
	"swapped": swapOut,
	"noise":   swapOutNoise,
	"pipes":   fillPipes,
	"tables":  fillPageTables,
	"sockets": fillSockets,
	"locked":  lockFile,
	"segment": fillSegment,
}

// runSteps runs a list such as "heap=8 pause leak=4". At a pause, and at the end,
// it prints a line and waits for SIGUSR1. It returns only if a step fails.
func runSteps(list string) error {
	resume := make(chan os.Signal, 1)
	signal.Notify(resume, unix.SIGUSR1)
	for step := range strings.FieldsSeq(list + " pause") {
		if step == "pause" {
			fmt.Println("paused")
			<-resume
			continue
		}
		name, number, _ := strings.Cut(step, "=")
		n, err := strconv.Atoi(number)
		if err != nil || steps[name] == nil {
			return fmt.Errorf("no step %q", step)
		}
		if err := steps[name](n); err != nil {
			return fmt.Errorf("%s: %w", step, err)
		}
	}
	return errors.New("resumed after the last step")
}

// program is a script that becomes a workload with the given command line.
func program(t *testing.T, commandLine, steps string) string {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	name, _, _ := strings.Cut(commandLine, " ")
	// Without signals, the Go runtime survives a wait for memory.
	return fmt.Sprintf("PATH=%s GODEBUG=asyncpreemptoff=1 %s='%s' exec %s", linkAs(t, self, name), stepsVariable, steps, commandLine)
}

// linkAs gives a program another name, in the directory that it returns.
func linkAs(t *testing.T, path, name string) string {
	dir := t.TempDir()
	if err := os.Symlink(path, dir+"/"+name); err != nil {
		t.Fatal(err)
	}
	return dir
}

// waitReady waits for a process's first line.
func waitReady(t *testing.T, p *scene.Process) *scene.Process {
	t.Helper()
	scene.Eventually(t, "a workload to be ready", func() bool {
		if !p.Running() {
			t.Fatalf("a workload ended with status %d:\n%s", p.Wait(), p.Stderr())
		}
		return p.Stdout() != ""
	})
	return p
}

// letSample keeps things as they are until the daemons, which sample once a second, have seen them.
func letSample() { time.Sleep(1500 * time.Millisecond) }

// runToKill runs steps that have one pause, and waits for the kill that follows it.
func runToKill(t *testing.T, c *scene.Cgroup, commandLine, steps string) {
	t.Helper()
	p := waitReady(t, c.Start(program(t, commandLine, steps)))
	letSample()
	p.Signal(unix.SIGUSR1)
	p.WaitKilled()
}

func touch(memory []byte) {
	for at := 0; at < len(memory); at += page {
		memory[at] = 1
	}
}

func anonymous(size, flags int) ([]byte, error) {
	return unix.Mmap(-1, 0, size*mib, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|flags)
}

func touched(size, flags int) error {
	memory, err := anonymous(size, flags)
	touch(memory)
	return err
}

// leak takes so many MiB a second, for ever.
func leak(rate int) error {
	for tick := time.Tick(time.Second / time.Duration(rate)); ; <-tick {
		if err := touched(1, 0); err != nil {
			return err
		}
	}
}

func swapOut(size int) error {
	const chunk = 4
	for range size / chunk {
		memory, err := anonymous(chunk, unix.MAP_POPULATE)
		if err != nil {
			return err
		}
		// Newer kernels write no page of zeros to swap, which saves the emulated disk's time.
		if err := unix.Madvise(memory, unix.MADV_PAGEOUT); err != nil {
			return err
		}
	}
	return nil
}

func fillPipes(size int) error {
	data := make([]byte, 64<<10)
	for range size * mib / len(data) {
		var ends [2]int
		if err := unix.Pipe(ends[:]); err != nil {
			return err
		}
		if _, err := unix.Write(ends[1], data); err != nil {
			return err
		}
		// The reading end alone keeps the data, and descriptors are limited.
		if err := unix.Close(ends[1]); err != nil {
			return err
		}
	}
	return nil
}

// fillPageTables reads one byte in every 2 MiB. Each read maps the shared page of zeros, and so costs only a page table.
func fillPageTables(size int) error {
	const stride = 2 * mib
	memory, err := unix.Mmap(-1, 0, size*mib/page*stride, unix.PROT_READ, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err == nil {
		err = unix.Madvise(memory, unix.MADV_NOHUGEPAGE)
	}
	for at := 0; err == nil && at < len(memory); at += stride {
		if memory[at] != 0 {
			err = fmt.Errorf("byte %d of a new mapping is %d", at, memory[at])
		}
	}
	return err
}

// fillSockets writes to loopback connections that nobody accepts.
func fillSockets(size int) error {
	listener, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
	if err != nil {
		return err
	}
	if err := errors.Join(unix.Bind(listener, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}), unix.Listen(listener, 1024)); err != nil {
		return err
	}
	address, err := unix.Getsockname(listener)
	for left := size * mib; err == nil && left > 0; {
		var sent int
		sent, err = fillConnection(address, left)
		left -= sent
	}
	return err
}

func fillConnection(address unix.Sockaddr, most int) (sent int, err error) {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
	if err == nil {
		err = unix.Connect(fd, address)
	}
	for data := make([]byte, 64<<10); err == nil && sent < most; {
		var n int
		n, err = unix.SendmsgN(fd, data, nil, nil, unix.MSG_DONTWAIT)
		sent += n
	}
	if errors.Is(err, unix.EAGAIN) {
		return sent, nil
	}
	return sent, err
}

func lockFile(size int) error {
	fd, err := unix.Open("/data/big", unix.O_RDONLY, 0)
	if err != nil {
		return err
	}
	mapped, err := unix.Mmap(fd, 0, size*mib, unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return err
	}
	return unix.Mlock(mapped)
}

func fillSegment(size int) error {
	id, err := unix.SysvShmGet(unix.IPC_PRIVATE, size*mib, unix.IPC_CREAT|0o600)
	if err != nil {
		return err
	}
	memory, err := unix.SysvShmAttach(id, 0, 0)
	touch(memory)
	return err
}
