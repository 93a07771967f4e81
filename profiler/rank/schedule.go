package rank

import (
	"math/bits"
	"time"
)

// On a full node the worker has no core of its own, so its rank stops whenever it
// runs, and a job that synchronises waits for each rank that stops. So all ranks' workers
// run at the same moments: at multiples of a period on the wall clock. The periods are
// powers of two, so a quiet rank's moments are among a busy rank's.
const (
	longestPeriod  = time.Second / 8
	shortestPeriod = time.Second / 512
)

// nextMultiple returns the first multiple of a period after a moment.
func nextMultiple(now, period time.Duration) time.Duration { return now - now%period + period }

// drainPeriod chooses how often to drain the rings.
type drainPeriod struct {
	period time.Duration
	last   time.Duration // the latest drain, on the monotonic clock
	// fill is the share of a ring that is used in a second. It rises at once, and falls slowly.
	fill float64
}

// observe takes the greatest share of a ring that a drain found in use.
func (d *drainPeriod) observe(now time.Duration, share float64) {
	const (
		maxShare = 0.72 // the rings wake the worker at three quarters
		memory   = float64(time.Second)
	)
	// The calls of a burst count as spread over a period.
	passed := max(now-d.last, 1)
	rate := share / passed.Seconds()
	if share < maxShare {
		rate = share / max(passed, d.period).Seconds()
	}
	d.last, d.fill = now, max(rate, d.fill*memory/(memory+float64(passed)))

	d.period = longestPeriod
	for d.fill*d.period.Seconds() > maxShare && d.period >= shortestPeriod {
		d.period /= 2
	}
	if d.period < shortestPeriod {
		d.period = longestPeriod // no period is short enough, so the rings decide
	}
}

// snapshotTimer says when a snapshot is due. Its moments are on the wall clock.
type snapshotTimer struct {
	interval time.Duration // 0 for none
	next     time.Duration
}

// set chooses the next snapshot of a rank of an age. A young rank saves at about 1, 2, 4
// and so on seconds, so that a kill loses at most half of its life.
func (s *snapshotTimer) set(now, age time.Duration) {
	if s.interval == 0 {
		return
	}
	s.next = nextMultiple(now, s.interval)
	early := time.Second << (bits.Len64(uint64(max(age/time.Second, 1))) - 1)
	if early < s.interval {
		s.next = min(s.next, nextMultiple(now, early))
	}
}

// isDue also holds if the clock has been set back.
func (s *snapshotTimer) isDue(now time.Duration) bool {
	return s.interval > 0 && (now >= s.next || s.next-now > s.interval)
}
