package stats

import "math"

// shortTicks bounds the durations whose bins come from a table.
const shortTicks = 1 << 12

// DurationBins sorts durations by their binary exponent, from a quarter of a
// nanosecond.
type DurationBins struct {
	rate  Rate
	short [shortTicks]uint8
}

// NewDurationBins returns the bins for ticks of a length.
func NewDurationBins(rate Rate) *DurationBins {
	bins := &DurationBins{rate: rate}
	for ticks := range bins.short {
		bins.short[ticks] = uint8(bins.of(uint64(ticks)))
	}
	return bins
}

func (b *DurationBins) of(ticks uint64) uint64 {
	return (math.Float64bits(float64(int64(ticks))*float64(b.rate)+0.25)>>52 - 1021) % 64
}

// Time counts one call. The site starts with MinTicks at its greatest.
func (s *Site) Time(bins *DurationBins, ticks uint64) {
	s.Count(bins, ticks)
	s.Ticks += ticks
}

// Count is Time for a caller that adds up Ticks itself.
func (s *Site) Count(bins *DurationBins, ticks uint64) {
	s.durations[bins.of(ticks)]++
	s.MinTicks, s.MaxTicks = min(s.MinTicks, ticks), max(s.MaxTicks, ticks)
}

// ShortRange returns the least of the durations that CountShort can take, and by
// how much they may exceed it. The site must have had a call.
func (s *Site) ShortRange() (least, span uint64) {
	if s.MinTicks >= shortTicks {
		return math.MaxInt64, 0
	}
	return s.MinTicks, min(s.MaxTicks, shortTicks-1) - s.MinTicks
}

// CountShort is Count for a duration in ShortRange.
func (s *Site) CountShort(bins *DurationBins, ticks uint64) {
	s.durations[bins.short[ticks%shortTicks]%64]++
}
