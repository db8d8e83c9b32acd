// Package growth keeps a cgroup's need over time, and says when growing memory will reach
// its limit and when that deserves a warning. It has no clock or I/O.
package growth

import "time"

// These are shares of the capacity.
const (
	// near leaves a fifth of a leak's time: 7 s of one that takes 35.
	near = 0.8
	// Above veryNear, growth that is slowing down is no excuse.
	veryNear = 0.9
	// Less than leastGrowth is noise, and less than leastFall is no collection of garbage.
	leastGrowth = 0.02
	leastFall   = 0.05
	// peakMargin is by how much a sawtooth's peaks may differ.
	peakMargin = 0.03
)

const (
	// leastGrowthBytes is more than the kernel's per-CPU batches explain.
	leastGrowthBytes = 1 << 20
	// reach is how many times its own length a trend is trusted to go on.
	reach = 2
	// peakMemory is how long a peak that passed without harm is remembered.
	peakMemory = time.Hour
	// quietTime without a forecast ends an approach.
	quietTime = 10 * time.Minute
	// A fall this close to a kill or an exit is due to it.
	endingTime = 10 * time.Second
)

// Reading is a domain's memory at one time.
type Reading struct {
	At time.Duration
	// Need is the memory that cannot be dropped, and Capacity how much of it fits. Both include swap.
	Need, Capacity uint64
}

// Fill is the share of the capacity that is needed.
func (r Reading) Fill() float64 { return float64(r.Need) / float64(max(r.Capacity, 1)) }

// Near says whether the reading is close enough to the capacity for a warning.
func (r Reading) Near() bool { return r.Fill() >= near }

// Room is what is left of the capacity.
func (r Reading) Room() uint64 { return r.Capacity - min(r.Capacity, r.Need) }

func (r Reading) share(share float64) uint64 { return uint64(float64(r.Capacity) * share) }

// Forecast is steady growth, and where it leads.
type Forecast struct {
	Reading
	BytesPerSecond float64
	// Span is for how long the growth was seen, and Left how long it takes to reach the capacity.
	Span, Left time.Duration
}

// Predictor follows one domain. The zero value is ready for its first Reading.
type Predictor struct {
	// high is the most since the last fall, and climbed the most that steady growth reached in that time.
	high, climbed uint64
	// peak is the most that steady growth reached and came down from unharmed. fall is the depth of the last fall.
	peak, fall                  uint64
	peakAt, fellAt, endingUntil time.Duration
	// warned is the forecast that the present approach was warned of, if it was.
	warned *Forecast
	// lowest is the least since the warning, and activeAt the last time that the approach went on.
	lowest   uint64
	activeAt time.Duration
}

// Observe takes the latest reading of a series. It returns a forecast, however far off, if there is steady growth.
func (p *Predictor) Observe(series *Series, now Reading) (Forecast, bool) {
	p.notePeak(now)
	p.lowest = min(p.lowest, now.Need)
	if p.warned != nil && p.approachOver(now) {
		p.warned = nil
	}
	forecast, growing := p.forecast(series, now)
	if growing && now.Near() {
		p.activeAt = now.At
	}
	return forecast, growing
}

// Due says whether the latest forecast deserves a warning.
func (p *Predictor) Due(f Forecast, warnBefore time.Duration) bool {
	return !p.Warned() && f.Near() && f.Left <= warnBefore
}

// Warn notes that a warning was given. No other is due in this approach.
func (p *Predictor) Warn(f Forecast) { p.warned, p.lowest = &f, f.Need }

// Warned says whether the present approach has had its warning.
func (p *Predictor) Warned() bool { return p.warned != nil }

// Ending says that a process was killed or a workload removed. A fall about now
// ends the approach, and does not show that the height before it was harmless.
func (p *Predictor) Ending(at time.Duration) {
	p.peak, p.endingUntil = 0, at+endingTime
}

func (p *Predictor) notePeak(now Reading) {
	if now.At-p.peakAt > peakMemory {
		p.peak = 0
	}
	p.high = max(p.high, now.Need)
	if p.high-now.Need < now.share(leastFall) {
		return
	}
	if now.At >= p.endingUntil && p.climbed+now.share(peakMargin) >= p.peak {
		p.peak, p.peakAt = max(p.peak, p.climbed), now.At
	}
	p.fall, p.fellAt = p.high-now.Need, now.At
	p.high, p.climbed = now.Need, 0
}

func (p *Predictor) abovePeak(now Reading) bool { return now.Need > p.peak+now.share(peakMargin) }

// approachOver ends an approach to the limit, so that each gets one warning.
func (p *Predictor) approachOver(now Reading) bool {
	ended := now.At < p.endingUntil && !now.Near()
	limitRaised := now.Capacity > p.warned.Capacity/10*11 && !now.Near()
	startedAgain := p.lowest < p.warned.Need/2 && p.abovePeak(now)
	return ended || limitRaised || startedAgain || now.At-p.activeAt > max(quietTime, p.warned.Span)
}

// forecast takes the finest scale that shows enough steady growth, since that is the most current.
func (p *Predictor) forecast(series *Series, now Reading) (Forecast, bool) {
	if now.Fill() < veryNear && series.levellingOff() {
		return Forecast{}, false
	}
	for scale := range scales {
		rate, span := series.steadyRate(scale), steps*intervalOf(scale)
		grown := uint64(rate * span.Seconds())
		if grown < max(now.share(leastGrowth), leastGrowthBytes, now.Room()/reach) {
			continue
		}
		sinceFall := now.At - p.fellAt
		// Samples miss the bottom of a sawtooth by varying amounts, which can look like a small rise.
		if sinceFall < span+span/steps && grown < p.fall/2 {
			continue
		}
		if sinceFall > span/2 {
			// This may be one tooth of a sawtooth. A spike on top of it is no part of it.
			p.climbed = max(p.climbed, min(now.Need, series.floor(scale)+grown/steps))
			if !p.abovePeak(now) {
				continue
			}
		}
		left := time.Duration(float64(now.Room()) / rate * float64(time.Second))
		return Forecast{now, rate, span, left}, true
	}
	return Forecast{}, false
}
