package job

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// madeMode marks a cgroup as ours with the sticky bit, which mkdir sets in the
// same step that makes it.
const madeMode = fs.ModeSticky | 0o755

var errTaken = errors.New("a running job has this name; choose another with --name")

func (d dir) ours() bool {
	info, err := os.Stat(d.String())
	return err == nil && info.Mode()&fs.ModeSticky != 0
}

// lock takes the directory that is at this path now. While it is held, no other
// exec removes it, so the path goes on meaning the same cgroup.
func (d dir) lock(how int) (*os.File, error) {
	file, err := os.Open(d.String())
	if err != nil {
		return nil, err
	}
	err = unix.Flock(int(file.Fd()), how|unix.LOCK_NB)
	if err == nil {
		held, heldErr := file.Stat()
		now, nowErr := os.Stat(d.String())
		if heldErr == nil && nowErr == nil && os.SameFile(held, now) {
			return file, nil
		}
		err = fs.ErrNotExist
	}
	return nil, errors.Join(err, file.Close())
}

// live says whether an exec holds the directory. The kernel drops the lock when
// its process dies, so a pid that is used again cannot pass for it.
func (d dir) live() bool {
	if !d.ours() {
		return false
	}
	file, err := d.lock(unix.LOCK_SH)
	if err == nil {
		_ = file.Close()
	}
	return errors.Is(err, unix.EWOULDBLOCK)
}

// claim makes a cgroup and locks it. Another exec may clear it away between the
// two; nothing is in it yet, so it is simply made again.
func (d dir) claim() (*os.File, error) {
	var file *os.File
	var err error
	patiently(briefly, func() bool {
		err = os.Mkdir(d.String(), madeMode)
		if errors.Is(err, fs.ErrExist) {
			err = d.vacate()
			return false
		}
		if err != nil {
			return true
		}
		file, err = d.lock(unix.LOCK_EX)
		return err == nil
	})
	if file == nil && err == nil {
		err = fmt.Errorf("%s: %w", d, errTaken)
	}
	return file, err
}

// vacate frees a name for claim, or says who has it.
func (d dir) vacate() error {
	if !d.ours() {
		return fmt.Errorf("%s exists and exec did not make it; choose another --name", d)
	}
	return d.clearIfLeft()
}

const (
	// briefly covers another exec's making or clearing of a cgroup.
	briefly = 2 * time.Second
	// teardown covers the death of a job with much memory to give back.
	teardown = 30 * time.Second
)

// patiently tries until done, and returns false if the time ran out first.
func patiently(limit time.Duration, done func() bool) bool {
	deadline := time.Now().Add(limit)
	for pause := time.Millisecond; !done(); pause = min(2*pause, 50*time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(pause)
	}
	return true
}
