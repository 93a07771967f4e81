// Package stats holds a rank's counters. They count in clock ticks, and become
// the file's types on export.
package stats

import (
	"math"
	"math/bits"
	"slices"

	"commlens/profiler/format"
)

// Rate is the length of a clock tick in nanoseconds.
type Rate float64

// Ns converts ticks.
func (r Rate) Ns(ticks uint64) uint64 { return uint64(math.Round(float64(ticks) * float64(r))) }

// Histogram is a format.Histogram that holds only the bins it has needed.
type Histogram format.Histogram

func (h *Histogram) add(bin int, count uint64) {
	if i := uint(bin - h.First); i < uint(len(h.Counts)) {
		h.Counts[i] += count
		return
	}
	if len(h.Counts) == 0 {
		h.First = bin
	}
	first := min(h.First, bin)
	counts := make([]uint64, max(h.First+len(h.Counts), bin+1)-first)
	copy(counts[h.First-first:], h.Counts)
	counts[bin-first] = count
	h.First, h.Counts = first, counts
}

// Site holds the totals of one function called from one place.
type Site struct {
	// Next is the site that followed it last time, and Key is how the recorder
	// knows it; a guess from these is quicker than a lookup.
	Next *Site
	Key  uint64

	Ticks, MinTicks, MaxTicks uint64
	Communicates, Lifecycle   bool // by its class
	Sent, Received            uint64
	// sizes lacks the latest sizes while they are equal: repeats of lastSize.
	lastSize, repeats uint64
	EmptyPolls        uint64
	Function          int // in the profile, like Index and Region

	durations [64]uint64 // by binary exponent, from a quarter of a nanosecond
	sizes     Histogram

	Errors, UnknownSizes uint64

	Class  format.Class
	Index  int
	Region int
	Stack  []format.Frame
}

// Time counts one call. The site starts with MinTicks at its greatest.
func (s *Site) Time(ticks uint64, rate Rate) {
	s.durations[(math.Float64bits(float64(int64(ticks))*float64(rate)+0.25)>>52-1021)%64]++
	s.Ticks += ticks
	if ticks < s.MinTicks {
		s.MinTicks = ticks
	}
	if ticks > s.MaxTicks {
		s.MaxTicks = ticks
	}
}

// AddSize counts one size.
func (s *Site) AddSize(bytes uint64) {
	if bytes != s.lastSize {
		s.changeSize(bytes)
	}
	s.repeats++
}

func (s *Site) changeSize(bytes uint64) {
	if s.repeats > 0 {
		s.sizes.add(bits.Len64(s.lastSize), s.repeats)
	}
	s.lastSize, s.repeats = bytes, 0
}

// RemoveSize takes back a size that was added.
func (s *Site) RemoveSize(bytes uint64) {
	s.changeSize(bytes)
	s.sizes.Counts[bits.Len64(bytes)-s.sizes.First]--
}

// Export returns the site as the file holds it.
func (s *Site) Export(rate Rate) format.Site {
	s.changeSize(0)
	var durations Histogram
	calls := uint64(0)
	for i, count := range s.durations {
		if count > 0 {
			durations.add(max(i-1, 0), count)
			calls += count
		}
	}
	return format.Site{
		Function: s.Function, Stack: s.Stack, Region: s.Region,
		Count: calls, Errors: s.Errors, EmptyPolls: s.EmptyPolls,
		TimeNs: rate.Ns(s.Ticks), MinNs: rate.Ns(min(s.MinTicks, s.MaxTicks)), MaxNs: rate.Ns(s.MaxTicks),
		BytesSent: s.Sent, BytesReceived: s.Received, UnknownSizes: s.UnknownSizes,
		Sizes:     format.Histogram{First: s.sizes.First, Counts: slices.Clone(s.sizes.Counts)},
		Durations: format.Histogram(durations),
	}
}
