package testenv

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// ExitLine and a status are the last line that a guest writes to its second
// serial port. The first port is the console.
const ExitLine = "guest exit status: "

// startLine is the first line on that port. A guest that has not written it has run nothing of its job.
const startLine = "guest started"

// maxBoots bounds the boots of a guest whose kernel panics before it has started.
const maxBoots = 3

var errEarlyPanic = errors.New("the guest's kernel panicked before it ran anything")

// Boot describes one run of QEMU. The guest has no network.
type Boot struct {
	Kernel    Kernel
	Initramfs string
	Cmdline   string
	MemoryMiB int
	// CPUs is 2 if it is not set.
	CPUs int
	// SecondNodeMiB of the memory form a second NUMA node, with the last CPU.
	SecondNodeMiB int
	// Disks are raw images, seen as /dev/nvme0n1 and on. Writes to them are thrown away.
	Disks []string
	Limit time.Duration
	// SingleThread emulates all CPUs in one thread.
	SingleThread bool
	// Balloon adds a virtio balloon, whose size the guest can ask to have changed.
	Balloon bool
}

// Run boots the guest, copies its results to out and returns the status that it
// reported. One guest runs at a time on a machine; others wait their turn.
func (b Boot) Run(ctx context.Context, out io.Writer) (int, error) {
	dir, err := CacheDir("run")
	if err != nil {
		return 0, err
	}
	turn, err := os.Open(dir)
	if err != nil {
		return 0, err
	}
	defer turn.Close()
	if err := syscall.Flock(int(turn.Fd()), syscall.LOCK_EX); err != nil {
		return 0, err
	}
	for boots := 1; ; boots++ {
		status, err := b.runOnce(ctx, out, filepath.Join(dir, "console.log"))
		if !errors.Is(err, errEarlyPanic) || boots == maxBoots {
			return status, err
		}
		fmt.Fprintf(os.Stderr, "%v\nbooting it again\n", err)
	}
}

func (b Boot) runOnce(ctx context.Context, out io.Writer, console string) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, b.Limit)
	defer cancel()
	// A QEMU that fails to start must not be judged by the console of the guest before.
	if err := os.RemoveAll(console); err != nil {
		return 0, err
	}
	board := boards[cmp.Or(b.Kernel.Arch, amd64)]
	qemu := exec.CommandContext(ctx, board.program(), b.arguments(board, console)...)
	qemu.Stderr = os.Stderr
	qemu.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	monitor, err := newMonitor(b.MemoryMiB)
	if err != nil {
		return 0, err
	}
	defer monitor.close()
	qemu.ExtraFiles = []*os.File{monitor.qemus}
	results, err := qemu.StdoutPipe()
	if err == nil {
		err = qemu.Start()
	}
	if err != nil {
		return 0, fmt.Errorf("%w; `make test` and `make demo` install QEMU", err)
	}
	got := copyResults(out, results, monitor)
	late := ctx.Err()
	cancel()
	// QEMU is killed once the guest has spoken, so its own status says nothing.
	_ = qemu.Wait()
	text, _ := os.ReadFile(console)
	report, panicked := panicReport(string(text))
	end := text[max(0, len(text)-4000):]
	switch {
	case panicked && !got.started:
		return 0, fmt.Errorf("%w:\n%s", errEarlyPanic, report)
	case panicked:
		return 0, fmt.Errorf("the guest's kernel panicked:\n%s", report)
	case got.ended:
		return got.status, nil
	case late != nil:
		return 0, fmt.Errorf("the guest was stopped (%w, limit %s); its console ends:\n%s", late, b.Limit, end)
	}
	return 0, fmt.Errorf("the guest ended without a status; its console ends:\n%s", end)
}

// panicReport returns the console around a kernel panic. The oops that caused one comes before it.
func panicReport(console string) (report string, panicked bool) {
	const around = 12 << 10
	at := strings.Index(console, "Kernel panic - not syncing")
	if at < 0 {
		return "", false
	}
	return console[max(0, at-around):min(len(console), at+around)], true
}

// progress is what a guest has said of its job.
type progress struct {
	started, ended bool
	status         int
}

func copyResults(out io.Writer, results io.Reader, monitor *monitor) (got progress) {
	for lines := bufio.NewReader(results); ; {
		line, err := lines.ReadString('\n')
		if err != nil {
			fmt.Fprint(out, line)
			return got
		}
		line = strings.TrimRight(line, "\r\n")
		if !got.started && strings.HasSuffix(line, startLine) {
			got.started = true
			continue
		}
		if before, after, ok := strings.Cut(line, ExitLine); ok {
			fmt.Fprint(out, before)
			got.status, err = strconv.Atoi(after)
			got.ended = err == nil
			return got
		}
		if !monitor.obeys(line) {
			fmt.Fprintln(out, line)
		}
	}
}

func (b Boot) arguments(board board, console string) []string {
	// /dev/kvm can exist and still hang the guest, so it is used only when asked for.
	accelerator, cpu := "tcg", board.cpu
	if b.SingleThread {
		// With a thread for each CPU, QEMU 7.2 can run a stale int3 after the kernel has patched its own code.
		accelerator = "tcg,thread=single"
	}
	if os.Getenv("OOMWHY_KVM") == "1" && b.Kernel.Arch == runtime.GOARCH {
		accelerator, cpu = "kvm", "max"
	}
	cpus := cmp.Or(b.CPUs, 2)
	args := []string{
		"-accel", accelerator, "-cpu", cpu, "-smp", fmt.Sprintf("%d,sockets=%[1]d", cpus), "-m", strconv.Itoa(b.MemoryMiB),
		"-nodefaults", "-nic", "none", "-no-reboot", "-display", "none",
		"-serial", "file:" + console,
		"-kernel", b.Kernel.Image,
		"-append", board.cmdline + " loglevel=3 panic=-1 oops=panic mitigations=off " + b.Cmdline,
	}
	args = append(args, board.devices...)
	if b.Balloon {
		args = append(args, balloonArguments...)
	}
	if b.Initramfs != "" {
		args = append(args, "-initrd", b.Initramfs)
	}
	if b.SecondNodeMiB > 0 {
		for node, size := range []int{b.MemoryMiB - b.SecondNodeMiB, b.SecondNodeMiB} {
			args = append(args,
				"-object", fmt.Sprintf("memory-backend-ram,id=ram%d,size=%dM", node, size),
				"-numa", fmt.Sprintf("node,nodeid=%d,cpus=%d-%d,memdev=ram%[1]d", node, node*(cpus-1), cpus-2+node))
		}
	}
	for i, disk := range b.Disks {
		args = append(args,
			"-drive", fmt.Sprintf("file=%s,format=raw,if=none,id=disk%d,snapshot=on", disk, i),
			"-device", fmt.Sprintf("nvme,drive=disk%d,serial=disk%[1]d", i))
	}
	return args
}
