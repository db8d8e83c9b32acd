package proc

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// This file reads the kernel's own lines from its log, without ever waiting for one.

const (
	kmsgPath = "/dev/kmsg"
	// The kernel refuses a read that is too small for the next record.
	largestRecord = 8192
)

// KernelLog is the open device.
type KernelLog struct {
	// FD is readable when a line is waiting.
	FD     int
	buffer []byte
}

// KernelLine is one line of the kernel's, with its time since the boot.
type KernelLine struct {
	Text  string
	Stamp time.Duration
	// Lost stands in place of lines that were overwritten before they were read.
	Lost bool
}

// OpenKernelLog starts after the lines that are there now. Its error names the fix.
func OpenKernelLog() (*KernelLog, error) {
	fd, err := unix.Open(kmsgPath, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err == nil {
		var stat unix.Stat_t
		err = unix.Fstat(fd, &stat)
		if err == nil && stat.Rdev != unix.Mkdev(1, 11) {
			err = errors.New("it is masked by another file")
		}
		if err == nil {
			_, err = unix.Seek(fd, 0, io.SeekEnd)
		}
		if err == nil {
			return &KernelLog{FD: fd}, nil
		}
		_ = unix.Close(fd)
	}
	return nil, fmt.Errorf("%w; grant CAP_SYSLOG and access to that device", &os.PathError{Op: "open", Path: kmsgPath, Err: err})
}

// Rewind goes back to the oldest line that the kernel still holds.
func (l *KernelLog) Rewind() error {
	if _, err := unix.Seek(l.FD, 0, io.SeekStart); err != nil {
		return &os.PathError{Op: "seek", Path: kmsgPath, Err: err}
	}
	return nil
}

// Lines yields every line that is waiting.
func (l *KernelLog) Lines(yield func(KernelLine) bool) {
	if l.buffer == nil {
		l.buffer = make([]byte, largestRecord)
	}
	for more := true; more; {
		n, err := unix.Read(l.FD, l.buffer)
		switch {
		case errors.Is(err, unix.EPIPE):
			more = yield(KernelLine{Lost: true})
		case err != nil || n == 0:
			return
		default:
			if line, fromKernel, ok := ParseKernelLine(string(l.buffer[:n])); ok && fromKernel {
				more = yield(line)
			}
		}
	}
}

// ParseKernelLine reads a record of the device: "priority,seq,microseconds,flags;text". What a process
// wrote to the log never has facility 0, and so is not from the kernel.
func ParseKernelLine(text string) (line KernelLine, fromKernel, ok bool) {
	prefix, rest, found := strings.Cut(text, ";")
	if !found || strings.Count(prefix, ",") < 2 {
		return line, false, false
	}
	fields := strings.Split(prefix, ",")
	priority, priorityErr := strconv.ParseUint(fields[0], 10, 32)
	microseconds, stampErr := strconv.ParseUint(fields[2], 10, 53)
	message, _, _ := strings.Cut(rest, "\n")
	return KernelLine{Text: unescapeHex(message), Stamp: time.Duration(microseconds) * time.Microsecond}, priority>>3 == 0, priorityErr == nil && stampErr == nil
}

// unescapeHex undoes the \xNN that stands for a backslash or an unprintable byte.
func unescapeHex(text string) string {
	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, `\x`)
		b, err := strconv.ParseUint(after[:min(2, len(after))], 16, 8)
		if !found || len(after) < 2 || err != nil {
			return out.String() + text
		}
		out.WriteString(before)
		out.WriteByte(byte(b))
		text = after[2:]
	}
}

// Close closes the device.
func (l *KernelLog) Close() { _ = unix.Close(l.FD) }
