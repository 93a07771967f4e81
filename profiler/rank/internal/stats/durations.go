package stats

import "math"

// DurationBins sorts durations by their binary exponent, from a quarter of a
// nanosecond.
type DurationBins struct {
	eighths float64 // of a nanosecond in a tick, so that the first bin's exponent is a multiple of 64
}

// NewDurationBins returns the bins for ticks of a length.
func NewDurationBins(rate Rate) DurationBins { return DurationBins{8 * float64(rate)} }

// Time counts one call. The site starts with MinTicks at its greatest.
func (s *Site) Time(bins DurationBins, ticks uint64) {
	s.durations[math.Float64bits(float64(int64(ticks))*bins.eighths+2)>>52%64]++
	s.Ticks += ticks
	if ticks < s.MinTicks {
		s.MinTicks = ticks
	}
	if ticks > s.MaxTicks {
		s.MaxTicks = ticks
	}
}
