package hosttest

import (
	"io/fs"
	"slices"
	"time"

	"github.com/oomwhy/oomwhy/cgroupfs"
	"github.com/oomwhy/oomwhy/collector/internal/host"
	"github.com/oomwhy/oomwhy/internal/cgrouppath"
	"github.com/oomwhy/oomwhy/internal/mem"
)

// Cgroup is a made-up cgroup. Its sizes are its own; as in the kernel, its files add those below it.
type Cgroup struct {
	Path string
	ID   uint64
	// Shmem is a part of File, and Swap is outside the usage.
	Anon, File, Shmem, Swap uint64
	// Dentries is slab that reclaim can drop.
	Dentries uint64
	// Watermark is memory.peak. Zero stands for a kernel without that file.
	Watermark           uint64
	Counts              cgroupfs.Events
	Stall               time.Duration
	Refaults, Reclaimed uint64
	// OwnOOMs is what CountOOMs counts.
	OwnOOMs uint64

	limit, high, request, swapLimit *uint64
	host                            *Host
	removed                         bool
}

func (c *Cgroup) name() cgroupfs.Cgroup { return cgroupfs.Cgroup{Path: c.Path, ID: c.ID} }

// Holding sets the cgroup's own anonymous memory, in MiB.
func (c *Cgroup) Holding(mebibytes uint64) *Cgroup {
	c.Anon = mebibytes * MiB
	return c
}

// WithLimit sets memory.max, in MiB.
func (c *Cgroup) WithLimit(mebibytes uint64) *Cgroup { return c.set(&c.limit, mebibytes) }

// WithHigh sets memory.high, in MiB.
func (c *Cgroup) WithHigh(mebibytes uint64) *Cgroup { return c.set(&c.high, mebibytes) }

// WithRequest sets memory.low, in MiB.
func (c *Cgroup) WithRequest(mebibytes uint64) *Cgroup { return c.set(&c.request, mebibytes) }

// WithSwapLimit sets memory.swap.max, in MiB.
func (c *Cgroup) WithSwapLimit(mebibytes uint64) *Cgroup { return c.set(&c.swapLimit, mebibytes) }

func (c *Cgroup) set(file **uint64, mebibytes uint64) *Cgroup {
	*file = Size(mebibytes)
	c.host.changes = append(c.host.changes, func() { c.host.follower.Reconfigured(c.name()) })
	return c
}

// Remove removes a cgroup that has none below it.
func (c *Cgroup) Remove() {
	h := c.host
	c.removed = true
	h.cgroups = slices.DeleteFunc(h.cgroups, func(other *Cgroup) bool { return other == c })
	h.changes = append(h.changes, func() { h.follower.Removed(c.name()) })
}

func (c *Cgroup) sum(size func(*Cgroup) uint64) (total uint64) {
	for _, other := range c.host.cgroups {
		if cgrouppath.Within(other.Path, c.Path) {
			total += size(other)
		}
	}
	return total
}

// Usage implements host.Files.
func (c *Cgroup) Usage() (uint64, error) {
	return read(c, c.sum(func(c *Cgroup) uint64 { return c.Anon + c.File + c.Dentries }))
}

// Peak implements host.Files.
func (c *Cgroup) Peak() (uint64, error) {
	if c.Watermark == 0 {
		return 0, fs.ErrNotExist
	}
	return read(c, c.Watermark)
}

// Limit implements host.Files.
func (c *Cgroup) Limit() (*uint64, error) { return read(c, c.limit) }

// High implements host.Files.
func (c *Cgroup) High() (*uint64, error) { return read(c, c.high) }

// Request implements host.Files.
func (c *Cgroup) Request() (*uint64, error) { return read(c, c.request) }

// SwapLimit implements host.Files.
func (c *Cgroup) SwapLimit() (*uint64, error) { return read(c, c.swapLimit) }

// Stat implements host.Files. All page cache is inactive.
func (c *Cgroup) Stat() (mem.Stat, error) {
	anon, file := c.sum(func(c *Cgroup) uint64 { return c.Anon }), c.sum(func(c *Cgroup) uint64 { return c.File })
	shmem := c.sum(func(c *Cgroup) uint64 { return c.Shmem })
	var swap *uint64
	if c.host.RAM.SwapTotal != nil {
		swap = new(c.sum(func(c *Cgroup) uint64 { return c.Swap }))
	}
	return read(c, mem.Stat{ReclaimableSlab: new(c.sum(func(c *Cgroup) uint64 { return c.Dentries })), InactiveFile: new(file - shmem), Refaults: new(c.Refaults), Reclaimed: new(c.Reclaimed), Split: mem.Split{
		AnonBytes: &anon, FileBytes: &file, ShmemBytes: &shmem, SwapBytes: swap,
	}})
}

// FullStat implements host.Files.
func (c *Cgroup) FullStat() (mem.Stat, error) { return c.Stat() }

// Events implements host.Files.
func (c *Cgroup) Events() (cgroupfs.Events, error) { return read(c, c.Counts) }

// Stalled implements host.Files.
func (c *Cgroup) Stalled() (time.Duration, error) { return read(c, c.Stall) }

// CountOOMs implements host.Files.
func (c *Cgroup) CountOOMs() (host.Counter, error) { return counter{c, c.OwnOOMs}, nil }

type counter struct {
	cgroup *Cgroup
	from   uint64
}

func (c counter) Value() (uint64, error) { return read(c.cgroup, c.cgroup.OwnOOMs-c.from) }
func (counter) Close() error             { return nil }
