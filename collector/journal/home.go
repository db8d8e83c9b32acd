package journal

import (
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// home is the journal's directory, its lock and its state.
type home struct {
	disk disk
	dir  string
	// copyPath is the state's copy in the runtime directory, if there is one.
	copyPath    string
	state, copy stateFile
	spool       spool

	// These are the writer's between Open and Close.
	lock    *os.File
	claimed bool
}

func newHome(options Options, d disk) (*home, error) {
	if options.Dir == "" {
		return nil, errors.New("no directory was given")
	}
	dir, err := filepath.Abs(options.Dir)
	if err != nil {
		return nil, err
	}
	h := &home{disk: d, dir: dir, state: stateFile{disk: d}, copy: stateFile{disk: realDisk()}}
	if options.RuntimeDir != "" {
		stem := filepath.Join(options.RuntimeDir, fmt.Sprintf("journal-%08x", crc32.ChecksumIEEE([]byte(dir))))
		h.copyPath, h.spool.path = stem+".json", stem+".jsonl"
	}
	return h, nil
}

// acquire creates and locks the directory. The lock is on the directory itself,
// so that it can be had on a full or read-only disk.
func (h *home) acquire() error {
	if err := h.disk.mkdir(h.dir, dirMode); err != nil {
		return err
	}
	lock, err := os.Open(h.dir)
	if err != nil {
		return err
	}
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		lock.Close()
		if errors.Is(err, unix.EWOULDBLOCK) {
			return fmt.Errorf("%s is in use by another oomwhy%s: stop it, or use another state directory", h.dir, h.holder())
		}
		return fmt.Errorf("lock %s: %w", h.dir, err)
	}
	h.lock = lock
	return nil
}

// holder names the lock's holder, who on a read-only disk could write its pid
// only to the copy.
func (h *home) holder() string {
	paths := []string{filepath.Join(h.dir, stateName), h.copyPath}
	if errors.Is(unix.Access(h.dir, unix.W_OK), unix.EROFS) {
		paths = paths[1:]
	}
	for _, path := range paths {
		var s state
		if ok, _ := readHead(path, &s); ok && !s.Clean {
			return fmt.Sprintf(" (pid %d)", s.PID)
		}
	}
	return ""
}

func (h *home) unlock() {
	h.state.detach()
	if h.lock != nil {
		h.lock.Close()
	}
	h.lock, h.claimed = nil, false
}

// inPlace is false once the directory has been removed or renamed.
func (h *home) inPlace() bool { return h.lock != nil && stillAt(h.lock, h.dir) }

// claim makes the directory ready for segments: locked, and marked on disk as
// in use, so that a power loss from now on is recognised.
func (h *home) claim(streamID string) error {
	if !h.inPlace() {
		if err := h.reacquire(streamID); err != nil {
			return err
		}
	}
	path := filepath.Join(h.dir, stateName)
	if _, err := os.Stat(path); h.claimed && err == nil {
		return nil
	}
	if err := h.state.attach(path); err != nil {
		return err
	}
	err := h.disk.flush(path, h.dir)
	h.claimed = err == nil
	return err
}

// reacquire locks a directory that could not be made at Open or was removed or
// renamed since, unless another journal has appeared in it.
func (h *home) reacquire(streamID string) error {
	h.unlock()
	if err := h.acquire(); err != nil {
		return err
	}
	found, err := surveyDir(h.dir)
	if err == nil && found.streamID != "" && found.streamID != streamID {
		err = fmt.Errorf("%s now holds another journal: restart oomwhy to continue that one", h.dir)
	}
	if err != nil {
		h.unlock()
	}
	return err
}

// keepCopy starts to keep the state in the runtime directory.
func (h *home) keepCopy() error {
	if h.copyPath == "" {
		return nil
	}
	return errors.Join(os.MkdirAll(filepath.Dir(h.copyPath), 0o755), h.copy.attach(h.copyPath))
}

// finish records a clean stop. The copy stays only if the disk would not take that.
func (h *home) finish(last place) error {
	err := h.state.finish(last)
	if err == nil && h.lock != nil {
		err = h.disk.flush(filepath.Join(h.dir, stateName))
	}
	h.copy.detach()
	if err == nil && h.copyPath != "" {
		os.Remove(h.copyPath)
	}
	return err
}

// stillAt says whether an open file is the one that path names.
func stillAt(file *os.File, path string) bool {
	open, err := file.Stat()
	if err != nil {
		return false
	}
	named, err := os.Stat(path)
	return err == nil && os.SameFile(open, named)
}

// replace writes a file beside the old one, flushes it and renames it.
func (h *home) replace(name string, data []byte) error {
	path := filepath.Join(h.dir, name)
	draft := path + ".new"
	os.Remove(draft)
	defer os.Remove(draft)
	if err := h.disk.overwrite(draft, data); err != nil {
		return err
	}
	if err := h.disk.flush(draft); err != nil {
		return err
	}
	if err := os.Rename(draft, path); err != nil {
		return err
	}
	return h.disk.flush(h.dir)
}
