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

// Add counts one value.
func (h *Histogram) Add(value uint64) {
	if i := uint(bits.Len64(value) - h.First); i < uint(len(h.Counts)) {
		h.Counts[i]++
		return
	}
	h.widen(value)
}

//go:noinline
func (h *Histogram) widen(value uint64) {
	bin := bits.Len64(value)
	if len(h.Counts) == 0 {
		h.First = bin
	}
	first := min(h.First, bin)
	counts := make([]uint64, max(h.First+len(h.Counts), bin+1)-first)
	copy(counts[h.First-first:], h.Counts)
	counts[bin-first]++
	h.First, h.Counts = first, counts
}

// Remove takes back a value that was added.
func (h *Histogram) Remove(value uint64) { h.Counts[bits.Len64(value)-h.First]-- }

// Export returns a copy.
func (h *Histogram) Export() format.Histogram {
	return format.Histogram{First: h.First, Counts: slices.Clone(h.Counts)}
}

// Site holds the totals of one function called from one place.
type Site struct {
	Count, Ticks, MinTicks, MaxTicks uint64
	Durations                        Histogram // nanoseconds
	Class                            format.Class
	Communicates, Collective         bool // by its class

	Sent, Received uint64
	Sizes          Histogram

	Errors, EmptyPolls, UnknownSizes uint64

	Index    int // in the profile, like the next two
	Function int
	Region   int
	Stack    []format.Frame
}

// Time counts one call. The site starts with MinTicks at its greatest.
func (s *Site) Time(ticks, ns uint64) {
	s.Count++
	s.Ticks += ticks
	if ticks < s.MinTicks {
		s.MinTicks = ticks
	}
	if ticks > s.MaxTicks {
		s.MaxTicks = ticks
	}
	s.Durations.Add(ns)
}

// Export returns the site as the file holds it.
func (s *Site) Export(rate Rate) format.Site {
	return format.Site{
		Function: s.Function, Stack: s.Stack, Region: s.Region,
		Count: s.Count, Errors: s.Errors, EmptyPolls: s.EmptyPolls,
		TimeNs: rate.Ns(s.Ticks), MinNs: rate.Ns(min(s.MinTicks, s.MaxTicks)), MaxNs: rate.Ns(s.MaxTicks),
		BytesSent: s.Sent, BytesReceived: s.Received, UnknownSizes: s.UnknownSizes,
		Sizes: s.Sizes.Export(), Durations: s.Durations.Export(),
	}
}
