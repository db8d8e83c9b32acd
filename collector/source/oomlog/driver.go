package oomlog

import (
	"strings"

	"github.com/oomwhy/oomwhy/internal/mem"
)

// drivers has the modules that can hold much memory which the kernel counts nowhere.
var drivers = map[string]mem.Driver{
	"zfs": mem.DriverZFS, "spl": mem.DriverZFS,
	"virtio_balloon": mem.DriverBalloon, "vmw_balloon": mem.DriverBalloon, "hv_balloon": mem.DriverBalloon,
	"ttm": mem.DriverGPU, "amdgpu": mem.DriverGPU, "nvidia": mem.DriverGPU, "nvidia_uvm": mem.DriverGPU, "nouveau": mem.DriverGPU, "xe": mem.DriverGPU,
}

// driverOf reads a frame of the stack trace, "abd_alloc+0x1a/0x44 [zfs]". It is "" for any other line or module.
func driverOf(text string) mem.Driver {
	rest, closed := strings.CutSuffix(text, "]")
	at := strings.LastIndex(rest, " [")
	if !closed || at < 0 || !strings.Contains(rest[:at], "+0x") {
		return ""
	}
	return drivers[rest[at+2:]]
}
