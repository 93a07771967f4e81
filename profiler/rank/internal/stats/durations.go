package stats

import (
	"math"
	"math/bits"
)

// A Tally has a byte for each of 8 bins, which end below shortTicks.
const shortTicks, tallyBins = 1 << 12, 8

// DurationBins sorts durations by their binary exponent, from a quarter of a
// nanosecond.
type DurationBins struct {
	rate Rate
	// A Tally takes the durations from least to most.
	least, most uint64
	tallied     [tallyBins]uint8 // the bin of each byte
	tallies     [shortTicks]Tally
}

// NewDurationBins returns the bins for ticks of a length.
func NewDurationBins(rate Rate) *DurationBins {
	const quickestNs = 4
	b := &DurationBins{rate: rate, least: min(uint64(quickestNs/rate), shortTicks-1)}
	b.tallied[0] = uint8(b.of(b.least))
	for ticks, i := b.least, 0; ticks < shortTicks; ticks++ {
		bin := uint8(b.of(ticks))
		if bin != b.tallied[i] {
			if i++; i == tallyBins {
				break
			}
		}
		b.most, b.tallies[ticks], b.tallied[i] = ticks, 1<<(8*i), bin
	}
	return b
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

// Tally is a histogram of short durations in one word. Adding to it is quicker than
// adding to one of several, since the processor need not guess which.
type Tally uint64

// TallyRange returns the least of the durations that a Tally can take for a site, and
// how many there are. None of them is a new extreme.
func (s *Site) TallyRange(bins *DurationBins) (least, count uint64) {
	least = max(s.MinTicks, bins.least)
	return least, max(min(s.MaxTicks, bins.most)+1, least) - least
}

// Tally returns what stands for one duration in TallyRange.
func (b *DurationBins) Tally(ticks uint64) Tally { return b.tallies[ticks%shortTicks] }

// TallyRoom is how many durations an empty tally can take without a look at Full.
const TallyRoom = 255

// Full reports whether a tally must go to its site before more is added.
func (t Tally) Full() bool { return t&0x8080808080808080 != 0 }

// AddTally is Count for each of a tally's durations.
func (s *Site) AddTally(bins *DurationBins, tally Tally) {
	for tally != 0 {
		shift := bits.TrailingZeros64(uint64(tally)) & 56
		s.durations[bins.tallied[shift/8]%64] += uint64(uint8(tally >> shift))
		tally &^= 0xff << shift
	}
}
