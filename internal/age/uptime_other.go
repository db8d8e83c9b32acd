//go:build !linux

package age

import "time"

// uptime stands still on the systems that only run the kubectl plugin, which stores nothing.
func uptime() time.Duration { return 0 }
