package format

import (
	"fmt"
	"iter"
	"math"
)

// The limits on what a profile describes.
const (
	MaxWorldSize = 1 << 24
	// HistogramBins is how many bins a histogram of 64-bit values has.
	HistogramBins  = 65
	maxCPUs        = 1 << 16
	maxTimelineLen = 1 << 16
)

// Size returns how many members the group has.
func (g Group) Size() int { return Count(g.Members) }

// Count returns how many numbers the ranges hold.
func Count(ranges []Range) (count int) {
	for _, r := range ranges {
		count += r.Count
	}
	return count
}

// Numbers yields the numbers that the ranges hold, in order.
func Numbers(ranges []Range) iter.Seq[int] {
	return func(yield func(int) bool) {
		for _, r := range ranges {
			for i := range r.Count {
				if !yield(r.First + i*r.Stride) {
					return
				}
			}
		}
	}
}

// validator keeps the first fault that it meets.
type validator struct {
	*Profile
	err error
}

// Validate checks every index, rank and range, so that code that uses the
// profile needs no checks of its own.
func (p *Profile) Validate() error {
	v := validator{Profile: p}
	v.within("the world size", p.WorldSize, 1, MaxWorldSize)
	v.within("the rank", p.Rank, 0, p.WorldSize-1)
	v.ranges("a CPU", p.Process.CPUs, 0, maxCPUs-1, maxCPUs)
	v.sites()
	v.communicators()
	v.operations(p.Pending...)
	for _, peer := range p.Peers {
		if peer.Rank != OutsideRank {
			v.within("a peer's rank", peer.Rank, 0, p.WorldSize-1)
		}
	}
	v.memory()
	v.variables()
	for _, thread := range p.Threads {
		v.optional("a thread's last site", thread.LastSite, len(p.Sites))
		v.operations(thread.Awaited...)
		if thread.InFlight != nil {
			v.operations(*thread.InFlight)
		}
	}
	for _, bins := range [][]uint64{p.Timeline.CommNs, p.Timeline.BytesSent, p.Timeline.BytesReceived, p.Timeline.HeapBytes} {
		v.within("the timeline's length", len(bins), 0, maxTimelineLen)
		if len(bins) > 0 && v.err == nil && (p.Timeline.BinNs == 0 || p.Timeline.BinNs > math.MaxInt64/uint64(len(bins))) {
			v.err = fmt.Errorf("the timeline has %d bins of %d ns", len(bins), p.Timeline.BinNs)
		}
	}
	return v.err
}

func (v *validator) sites() {
	for i, region := range v.Regions {
		v.within("a region's parent", region.Parent, 0, max(i-1, 0))
	}
	for i := range v.Sites {
		site := &v.Sites[i]
		v.index("a site's function", site.Function, len(v.Functions))
		v.index("a site's region", site.Region, len(v.Regions))
		v.within("a site's depth", len(site.Stack), 1, math.MaxUint16)
		for _, frame := range site.Stack {
			v.optional("a frame's module", frame.Module, len(v.Modules))
		}
		for _, histogram := range [...]Histogram{site.Sizes, site.Durations} {
			v.within("a histogram's first bin", histogram.First, 0, HistogramBins-len(histogram.Counts))
		}
	}
}

func (v *validator) communicators() {
	for _, group := range v.Groups {
		v.ranges("a group's member", group.Members, OutsideRank, v.WorldSize-1, MaxWorldSize)
	}
	for _, c := range v.Communicators {
		v.optional("a communicator's group", c.Group, len(v.Groups))
		v.optional("a communicator's remote group", c.RemoteGroup, len(v.Groups))
		v.optional("a communicator's site", c.Site, len(v.Sites))
		for _, collective := range c.Collectives {
			v.index("a collective's function", collective.Function, len(v.Functions))
		}
	}
}

func (v *validator) operations(operations ...Operation) {
	for _, operation := range operations {
		v.index("an operation's site", operation.Site, len(v.Sites))
		v.optional("an operation's communicator", operation.Communicator, len(v.Communicators))
		v.within("an operation's peer", operation.Peer, OutsideRank, v.WorldSize-1)
	}
}

func (v *validator) ranges(what string, ranges []Range, least, greatest, most int) {
	for _, r := range ranges {
		v.within("a range's count", r.Count, 0, most)
		v.within("a range's stride", r.Stride, -MaxWorldSize-2, MaxWorldSize+2)
		most -= r.Count
		if r.Count > 0 {
			v.within(what, r.First, least, greatest)
			v.within(what, r.First+(r.Count-1)*r.Stride, least, greatest)
		}
	}
}

func (v *validator) index(what string, index, length int)    { v.within(what, index, 0, length-1) }
func (v *validator) optional(what string, index, length int) { v.within(what, index, None, length-1) }

func (v *validator) within(what string, value, least, greatest int) {
	if v.err == nil && (value < least || value > greatest) {
		v.err = fmt.Errorf("%s is %d, expected %d to %d", what, value, least, greatest)
	}
}
