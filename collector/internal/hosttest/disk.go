package hosttest

import (
	"os"
	"strings"
	"sync"
	"syscall"
)

// This file is a disk that tests of the whole pipeline can fill, freeze and cut off.

// Disk passes writes on to the real one while it is well. The zero value is well.
type Disk struct {
	mu   sync.Mutex
	full bool
	// thawed is closed when a frozen disk takes writes again, and is nil otherwise.
	thawed chan struct{}
}

// Fill makes writes fail halfway, except those to the journal's state, which need no new block.
func (d *Disk) Fill() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.full = true
}

// Freeze makes every write hang.
func (d *Disk) Freeze() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.thawed == nil {
		d.thawed = make(chan struct{})
	}
}

// Mend ends both troubles.
func (d *Disk) Mend() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.thawed != nil {
		close(d.thawed)
	}
	d.full, d.thawed = false, nil
}

// WriteAt is file.WriteAt on this disk.
func (d *Disk) WriteAt(file *os.File, data []byte, offset int64) (int, error) {
	d.mu.Lock()
	full, thawed := d.full, d.thawed
	d.mu.Unlock()
	if thawed != nil {
		<-thawed
	}
	if full && !strings.HasSuffix(file.Name(), "journal.json") {
		n, _ := file.WriteAt(data[:len(data)/2], offset)
		return n, syscall.ENOSPC
	}
	return file.WriteAt(data, offset)
}

// Sync does nothing, since no test cuts the power.
func (*Disk) Sync(*os.File) error { return nil }
