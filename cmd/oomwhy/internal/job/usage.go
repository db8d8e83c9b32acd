package job

import (
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/internal/mem"
)

// historyLength is how many samples are kept, one for each second.
const historyLength = 60

// usageRecord is what the job's memory was made of over time. It does no I/O.
type usageRecord struct {
	latest  event.Sample
	split   event.Split
	history []event.Sample
	// peak is the most that was seen without page cache.
	peak *uint64
}

func (u *usageRecord) add(at time.Time, usage uint64, stat mem.Stat) {
	if stat.AnonBytes == nil || stat.FileBytes == nil {
		return
	}
	u.split = stat.At(event.BeforeKill)
	u.latest = event.Sample{Time: at, UsageBytes: usage, CacheBytes: stat.Cache(), SwapBytes: mem.OrZero(stat.SwapBytes)}
	u.notePeak(usage, u.split)
	if n := len(u.history); n == 0 || at.Sub(u.history[n-1].Time) >= time.Second {
		u.history = append(u.history[max(n+1-historyLength, 0):], u.latest)
	}
}

// notePeak adds up the kinds that are not cache. The usage less the cache would
// overstate the peak whenever the kernel's count of the cache lags.
func (u *usageRecord) notePeak(usage uint64, s event.Split) {
	held := mem.Need(s.Total(), s.Cache(), 0)
	u.peak = greatest(u.peak, new(min(held, usage)))
}
