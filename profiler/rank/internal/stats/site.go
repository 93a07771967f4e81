// Package stats holds a rank's counters. They count in clock ticks, and become
// the file's types on export.
package stats

import (
	"math"
	"slices"

	"commlens/profiler/format"
)

// Rate is the length of a clock tick in nanoseconds.
type Rate float64

// Ns converts ticks.
func (r Rate) Ns(ticks uint64) uint64 { return uint64(math.Round(float64(ticks) * float64(r))) }

// Direction says which way bytes go.
type Direction uint8

// The directions.
const (
	Sent Direction = iota
	Received
)

// Site holds the totals of one function called from one place.
type Site struct {
	Ticks, MinTicks, MaxTicks uint64
	Bytes                     [2]uint64 // by Direction
	EmptyPolls                uint64
	Index                     int  // in the profile, like Function and Region
	Communicates, Lifecycle   bool // by its class

	durations [64]uint64 // see DurationBins
	sizes     [64]uint64 // by bit length

	Errors, UnknownSizes uint64

	Class    format.Class
	Function int
	Region   int
	Stack    []format.Frame
}

// SizeClass is the bit length of a size, exact up to 8 PiB. A float's exponent gives it
// several times quicker than the instruction for it does, on AMD's CPUs up to Zen 3.
func SizeClass(bytes uint64) int { return int(math.Float64bits(float64(int64(4*bytes+2))) >> 52 % 64) }

// AddSize counts the size of a message.
func (s *Site) AddSize(bytes uint64) { s.sizes[SizeClass(bytes)]++ }

// Exchange counts the bytes of a collective, here and in a timeline's bin.
func (s *Site) Exchange(bin *Bin, sent, received uint64) {
	if sent|received != 0 {
		s.AddSize(max(sent, received))
	}
	s.Bytes[Sent] += sent
	s.Bytes[Received] += received
	bin.Bytes[Sent] += sent
	bin.Bytes[Received] += received
}

// RemoveSize takes back a size that was added.
func (s *Site) RemoveSize(bytes uint64) { s.sizes[SizeClass(bytes)]-- }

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
		BytesSent: s.Bytes[Sent], BytesReceived: s.Bytes[Received], UnknownSizes: s.UnknownSizes,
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
