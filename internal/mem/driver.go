package mem

// Driver is a kind of driver that holds memory which belongs to no process.
type Driver string

// The drivers.
const (
	DriverZFS     Driver = "zfs"
	DriverBalloon Driver = "balloon"
	DriverGPU     Driver = "gpu"
)

// Drivers is the node's memory that no process and no cgroup holds.
type Drivers struct {
	// BalloonBytes is what a hypervisor has taken back from its guest.
	BalloonBytes *uint64 `json:"balloon_bytes,omitempty"`
	// GPUBytes is the RAM in a GPU's buffers, and ARCBytes that in ZFS's cache.
	GPUBytes *uint64 `json:"gpu_bytes,omitempty"`
	ARCBytes *uint64 `json:"zfs_arc_bytes,omitempty"`
	// ZramBytes is the pool in which zram keeps what it has compressed.
	ZramBytes *uint64 `json:"zram_bytes,omitempty"`
}
