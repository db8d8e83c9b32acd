package testenv

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"syscall"
)

// balloonLine and a number, as a line of a guest's results, ask for a balloon of that many MiB.
const balloonLine = "guest wants a balloon of MiB: "

// balloonArguments give QEMU the device, and a monitor on its first extra file. A guest has no balloon until it loads the driver.
var balloonArguments = []string{"-device", "virtio-balloon-pci", "-chardev", "socket,id=monitor,fd=3", "-mon", "chardev=monitor"}

// monitor is both ends of the connection to QEMU's monitor.
type monitor struct {
	ours, qemus *os.File
	memoryMiB   int
}

func newMonitor(memoryMiB int) (*monitor, error) {
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	m := &monitor{os.NewFile(uintptr(ends[0]), "monitor"), os.NewFile(uintptr(ends[1]), "monitor"), memoryMiB}
	// The monitor echoes its commands. This ends once QEMU and close have let go of the other end.
	go func() { _, _ = io.Copy(io.Discard, m.ours) }()
	return m, nil
}

// obeys carries out a line that asks for a balloon, and says whether it was one. The guest notices if nothing comes of it.
func (m *monitor) obeys(line string) bool {
	_, number, asked := strings.Cut(line, balloonLine)
	size, err := strconv.Atoi(number)
	if !asked || err != nil {
		return false
	}
	_, err = fmt.Fprintf(m.ours, "balloon %d\n", m.memoryMiB-size)
	return err == nil
}

func (m *monitor) close() {
	_ = m.qemus.Close()
	_ = m.ours.Close()
}
