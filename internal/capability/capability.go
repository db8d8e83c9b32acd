// Package capability says what this process is allowed to do.
package capability

import "golang.org/x/sys/unix"

// Has says whether a capability, such as unix.CAP_BPF, is in effect.
func Has(capability int) bool {
	var sets [2]unix.CapUserData
	err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0])
	return err == nil && sets[capability/32].Effective&(1<<(capability%32)) != 0
}
