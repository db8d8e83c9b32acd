// Package hosttest is a made-up machine for tests that need no kernel. It is not
// safe for concurrent use: change it only while the code under test is at rest.
package hosttest

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"time"

	"github.com/oomwhy/oomwhy/cgroupfs"
	"github.com/oomwhy/oomwhy/collector/internal/host"
)

// MiB is a size.
const MiB = 1 << 20

// Size returns a pointer to that many MiB.
func Size(mebibytes uint64) *uint64 { return new(mebibytes * MiB) }

// booted is a minute before the clock of a synctest bubble starts.
var booted = time.Date(1999, 12, 31, 23, 59, 0, 0, time.UTC)

// Host has 1 GiB and cgroup v2, unless its fields say otherwise.
type Host struct {
	V1, Container bool
	// KillCountErr says that Counts has the kills of other nodes too.
	KillCountErr error
	Counts       cgroupfs.HostEvents
	RAM          cgroupfs.HostMemory
	Paging       cgroupfs.HostReclaim
	// Reads counts the reads of cgroups' files.
	Reads int

	cgroups  []*Cgroup
	lastID   uint64
	follower cgroupfs.Follower
	// changes wait for the next Drain, as they would in inotify's queue.
	changes []func()
}

// New returns a machine with only a root cgroup.
func New() *Host {
	h := &Host{RAM: cgroupfs.HostMemory{Total: 1024 * MiB}}
	h.Make("/")
	return h
}

// Make returns the cgroup at a path, after making it and its ancestors if they are missing.
func (h *Host) Make(cgroupPath string) *Cgroup {
	if i := slices.IndexFunc(h.cgroups, func(c *Cgroup) bool { return c.Path == cgroupPath }); i >= 0 {
		return h.cgroups[i]
	}
	if cgroupPath != "/" {
		h.Make(path.Dir(cgroupPath))
	}
	h.lastID++
	c := &Cgroup{Path: cgroupPath, ID: h.lastID, host: h}
	h.cgroups = append(h.cgroups, c)
	h.changes = append(h.changes, func() { h.follower.Added(c.name()) })
	return c
}

// InContainer implements host.Host.
func (h *Host) InContainer() bool { return h.Container }

// CheckKillCount implements host.Host.
func (h *Host) CheckKillCount() error { return h.KillCountErr }

// Follow implements host.Host.
func (h *Host) Follow(follower cgroupfs.Follower) host.Tree {
	h.follower = follower
	return tree{h}
}

// Files implements host.Host.
func (h *Host) Files(name cgroupfs.Cgroup) host.Files {
	if i := slices.IndexFunc(h.cgroups, func(c *Cgroup) bool { return c.ID == name.ID }); i >= 0 {
		return h.cgroups[i]
	}
	return &Cgroup{host: h, removed: true}
}

// Unified implements host.Host.
func (h *Host) Unified() bool { return !h.V1 }

// Events implements host.Host.
func (h *Host) Events() (cgroupfs.HostEvents, error) { return h.Counts, nil }

// Memory implements host.Host.
func (h *Host) Memory() (cgroupfs.HostMemory, error) { return h.RAM, nil }

// RecentStall implements host.Host. The machine has no PSI.
func (*Host) RecentStall() *float64 { return nil }

// Reclaim implements host.Host.
func (h *Host) Reclaim() (cgroupfs.HostReclaim, error) { return h.Paging, nil }

// Uptime implements host.Host.
func (h *Host) Uptime() time.Duration { return time.Since(booted) }

// Processes implements host.Host. The machine has no /proc.
func (*Host) Processes(bool) host.Processes { return nil }

type tree struct{ *Host }

func (t tree) Start() {
	t.changes = nil
	for _, c := range t.cgroups {
		t.follower.Added(c.name())
	}
}

func (t tree) Drain() bool {
	changes := t.changes
	t.changes = nil
	for _, tell := range changes {
		tell()
	}
	return false
}

func (tree) File() *os.File        { return nil }
func (tree) Poll()                 {}
func (tree) Polling() (int, error) { return 0, nil }
func (tree) TooLong() uint64       { return 0 }
func (tree) Close()                {}

// read is a file of a cgroup, which fails once the cgroup is removed.
func read[T any](c *Cgroup, value T) (T, error) {
	c.host.Reads++
	if c.removed {
		var none T
		return none, fs.ErrNotExist
	}
	return value, nil
}
