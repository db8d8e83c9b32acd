package testenv

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// ExitLine and a status are the last line that a guest writes to its second
// serial port. The first port is the console.
const ExitLine = "guest exit status: "

// Boot describes one run of QEMU. The guest has two CPUs and no network.
type Boot struct {
	Kernel    Kernel
	Initramfs string
	Cmdline   string
	MemoryMiB int
	// SecondNodeMiB of the memory form a second NUMA node.
	SecondNodeMiB int
	// Disks are raw images, seen as /dev/nvme0n1 and on. Writes to them are thrown away.
	Disks []string
	Limit time.Duration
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

	ctx, cancel := context.WithTimeout(ctx, b.Limit)
	defer cancel()
	console := filepath.Join(dir, "console.log")
	qemu := exec.CommandContext(ctx, "qemu-system-x86_64", b.arguments(console)...)
	qemu.Stderr = os.Stderr
	qemu.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	results, err := qemu.StdoutPipe()
	if err == nil {
		err = qemu.Start()
	}
	if err != nil {
		return 0, fmt.Errorf("%w; `make setup` installs QEMU", err)
	}
	status, reported := copyResults(out, results)
	late := ctx.Err()
	cancel()
	// QEMU is killed once the guest has spoken, so its own status says nothing.
	_ = qemu.Wait()
	if reported {
		return status, nil
	}
	log, _ := os.ReadFile(console)
	log = log[max(0, len(log)-4000):]
	if late != nil {
		return 0, fmt.Errorf("the guest was stopped (%w, limit %s); its console ends:\n%s", late, b.Limit, log)
	}
	return 0, fmt.Errorf("the guest ended without a status; its console ends:\n%s", log)
}

func copyResults(out io.Writer, results io.Reader) (status int, reported bool) {
	for lines := bufio.NewReader(results); ; {
		line, err := lines.ReadString('\n')
		if err != nil {
			return 0, false
		}
		line = strings.TrimRight(line, "\r\n")
		if before, after, ok := strings.Cut(line, ExitLine); ok {
			fmt.Fprint(out, before)
			status, err = strconv.Atoi(after)
			return status, err == nil
		}
		fmt.Fprintln(out, line)
	}
}

func (b Boot) arguments(console string) []string {
	// /dev/kvm can exist and still hang the guest, so it is used only when asked for.
	// Emulated, byte-wise string instructions and five-level paging make touching memory several times slower.
	accelerator, cpu := "tcg", "max,-erms,-fsrm,-la57"
	if os.Getenv("OOMWHY_KVM") == "1" {
		accelerator, cpu = "kvm", "max"
	}
	args := []string{
		"-accel", accelerator, "-cpu", cpu, "-smp", "2,sockets=2", "-m", strconv.Itoa(b.MemoryMiB),
		"-nodefaults", "-nic", "none", "-no-reboot", "-display", "none",
		"-serial", "file:" + console, "-serial", "stdio",
		"-kernel", b.Kernel.Image,
		"-append", "console=ttyS0 loglevel=3 panic=-1 mitigations=off tsc=reliable no_timer_check " + b.Cmdline,
	}
	if b.Initramfs != "" {
		args = append(args, "-initrd", b.Initramfs)
	}
	if b.SecondNodeMiB > 0 {
		for node, size := range []int{b.MemoryMiB - b.SecondNodeMiB, b.SecondNodeMiB} {
			args = append(args,
				"-object", fmt.Sprintf("memory-backend-ram,id=ram%d,size=%dM", node, size),
				"-numa", fmt.Sprintf("node,nodeid=%d,cpus=%[1]d,memdev=ram%[1]d", node))
		}
	}
	for i, disk := range b.Disks {
		args = append(args,
			"-drive", fmt.Sprintf("file=%s,format=raw,if=none,id=disk%d,snapshot=on", disk, i),
			"-device", fmt.Sprintf("nvme,drive=disk%d,serial=disk%[1]d", i))
	}
	return args
}
