// Package age says how old stored things are without trusting the wall clock,
// which a bad time server, a dead battery or a person can step by years.
//
// Age is counted by the time since the boot, which nobody can set. It is added
// up across restarts and reboots in a file beside what it describes.
package age

import "time"

// Reading is one look at the clocks. Its JSON is stored state.
type Reading struct {
	BootID string        `json:"boot_id"`
	Uptime time.Duration `json:"uptime_ns"`
	Time   time.Time     `json:"time"`
}

// Clock reads the clocks. Tests make their own.
type Clock func() Reading

// System returns this machine's clock.
func System(bootID string) Clock {
	return func() Reading { return Reading{bootID, uptime(), time.Now().UTC()} }
}

// Since returns the time that has passed since an earlier reading, for something that is kept for maxAge.
//
// Only the wall clock knows how long a machine was off, and a long stop looks just like a
// wrong clock. So a stop counts only if it is too short to expire much: a tenth of maxAge.
func (r Reading) Since(earlier Reading, maxAge time.Duration) time.Duration {
	if r.BootID == earlier.BootID && r.Uptime >= earlier.Uptime {
		return r.Uptime - earlier.Uptime
	}
	if byWall := r.Time.Sub(earlier.Time); byWall > r.Uptime && byWall-r.Uptime <= maxAge/10 {
		return byWall
	}
	return r.Uptime
}
