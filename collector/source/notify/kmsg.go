package notify

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/oomwhy/oomwhy/collector/source/notify/internal/matcher"
)

const kernelLogPath = "/dev/kmsg"

// kernelLog reads the records that are logged from now on.
type kernelLog struct {
	fd     int
	buffer []byte
	// overruns counts the times that the kernel overwrote unread records.
	overruns uint64
}

// CheckKernelLog reports why the kernel log cannot be read, with the fix.
func CheckKernelLog() error {
	log, err := openKernelLog()
	if err == nil {
		log.close()
	}
	return err
}

func openKernelLog() (*kernelLog, error) {
	fd, err := unix.Open(kernelLogPath, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err == nil {
		var stat unix.Stat_t
		if err = unix.Fstat(fd, &stat); err == nil && stat.Rdev != unix.Mkdev(1, 11) {
			err = errors.New("it is masked by another file")
		}
		if err == nil {
			_, err = unix.Seek(fd, 0, io.SeekEnd)
		}
		if err == nil {
			return &kernelLog{fd: fd, buffer: make([]byte, 8192)}, nil
		}
		_ = unix.Close(fd)
	}
	return nil, fmt.Errorf("%w; grant CAP_SYSLOG and access to that device", &os.PathError{Op: "open", Path: kernelLogPath, Err: err})
}

// lines yields every line of the kernel's own that is waiting.
func (l *kernelLog) lines(yield func(matcher.LogLine) bool) {
	var now unix.Timespec
	// It cannot fail for this clock, which is the nearest to the log's.
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now)
	for more := true; more; {
		n, err := unix.Read(l.fd, l.buffer)
		switch {
		case errors.Is(err, unix.EPIPE):
			l.overruns++
			more = yield(matcher.LogLine{Lost: true})
		case err != nil || n == 0:
			return
		default:
			if text, stamp, ok := parseRecord(string(l.buffer[:n])); ok {
				more = yield(matcher.LogLine{Text: text, Stamp: stamp, Age: time.Duration(now.Nano()) - stamp})
			}
		}
	}
}

func (l *kernelLog) close() { _ = unix.Close(l.fd) }

// parseRecord reads "priority,seq,microseconds,flags;text". ok is false for what
// a process wrote to the log, which never has facility 0.
func parseRecord(record string) (text string, stamp time.Duration, ok bool) {
	prefix, rest, found := strings.Cut(record, ";")
	fields := strings.Split(prefix, ",")
	if !found || len(fields) < 3 {
		return "", 0, false
	}
	priority, priorityErr := strconv.ParseUint(fields[0], 10, 32)
	microseconds, stampErr := strconv.ParseInt(fields[2], 10, 64)
	text, _, _ = strings.Cut(rest, "\n")
	return unescapeHex(text), time.Duration(microseconds) * time.Microsecond, priorityErr == nil && stampErr == nil && priority>>3 == 0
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
