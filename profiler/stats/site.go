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

// Site holds the totals of one function called from one place.
type Site struct {
	// Next is the site that followed it last time, and Key is how the recorder
	// knows it; a guess from these is quicker than a lookup.
	Next *Site
	Key  uint64

	Ticks, MinTicks, MaxTicks uint64
	Communicates, Lifecycle   bool // by its class
	Sent, Received            uint64
	EmptyPolls                uint64
	Function                  int // in the profile, like Index and Region

	durations [64]uint64 // by binary exponent, from a quarter of a nanosecond
	sizes     [64]uint64 // by bit length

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
func (s *Site) AddSize(bytes uint64) { s.sizes[bits.Len64(bytes)%64]++ }

// Collect counts the bytes of one collective, here and in a timeline's bin.
func (s *Site) Collect(bin *Bin, given, obtained uint64) {
	if given|obtained != 0 {
		s.Sent += given
		s.Received += obtained
		bin.Sent += given
		bin.Received += obtained
		s.AddSize(max(given, obtained))
	}
}

// RemoveSize takes back a size that was added.
func (s *Site) RemoveSize(bytes uint64) { s.sizes[bits.Len64(bytes)%64]-- }

// Export returns the site as the file holds it.
func (s *Site) Export(rate Rate) format.Site {
	durations, calls := s.durations, uint64(0)
	for _, count := range durations {
		calls += count
	}
	durations[1] += durations[0]
	return format.Site{
		Function: s.Function, Stack: s.Stack, Region: s.Region,
		Count: calls, Errors: s.Errors, EmptyPolls: s.EmptyPolls,
		TimeNs: rate.Ns(s.Ticks), MinNs: rate.Ns(min(s.MinTicks, s.MaxTicks)), MaxNs: rate.Ns(s.MaxTicks),
		BytesSent: s.Sent, BytesReceived: s.Received, UnknownSizes: s.UnknownSizes,
		Sizes: histogram(s.sizes[:]), Durations: histogram(durations[1:]),
	}
}

// histogram returns a copy of some bins, without the empty ones at either end.
func histogram(bins []uint64) format.Histogram {
	first := slices.IndexFunc(bins, func(count uint64) bool { return count > 0 })
	if first < 0 {
		return format.Histogram{}
	}
	for bins[len(bins)-1] == 0 {
		bins = bins[:len(bins)-1]
	}
	return format.Histogram{First: first, Counts: slices.Clone(bins[first:])}
}
