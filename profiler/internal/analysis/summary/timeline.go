package summary

import (
	"commlens/profiler/format"
	"commlens/profiler/internal/units"
)

// timeline merges the ranks' timelines at the coarsest of their resolutions.
// A rank doubles its bins as it runs, so a finer bin lies within a coarser one,
// but for the error of its clock rate. A bin therefore goes where its middle is.
type timeline struct {
	binNs uint64
	bins  []Interval
}

// Bin is one bin of a rank's timeline.
type Bin struct {
	CommNs uint64
	Volume
	HeapBytes uint64
}

// Bins returns a timeline's bins. Its lists need not be equally long.
func Bins(t *format.Timeline) []Bin {
	bins := make([]Bin, max(len(t.CommNs), len(t.BytesSent), len(t.BytesReceived), len(t.HeapBytes)))
	for i := range bins {
		at := func(values []uint64) uint64 {
			if i < len(values) {
				return values[i]
			}
			return 0
		}
		bins[i] = Bin{at(t.CommNs), Volume{at(t.BytesSent), at(t.BytesReceived)}, at(t.HeapBytes)}
	}
	return bins
}

func (t *timeline) add(p *format.Profile) {
	bins, binNs := Bins(&p.Timeline), p.Timeline.BinNs
	if len(bins) > 0 && binNs > t.binNs {
		finer := *t
		*t = timeline{binNs: binNs}
		for i, bin := range finer.bins {
			t.merge(uint64(i)*finer.binNs+finer.binNs/2, bin)
		}
	}
	for i, bin := range bins {
		startNs := uint64(i) * binNs
		within := func(momentNs uint64) uint64 { return min(max(momentNs, startNs), startNs+binNs) }
		wallNs := within(p.Times.BeginNs+p.Times.WallNs+p.Times.PausedNs) - within(p.Times.BeginNs)
		t.merge(startNs+binNs/2, Interval{Wall: units.FromNs(wallNs), Comm: units.FromNs(bin.CommNs), Volume: bin.Volume, HeapBytes: bin.HeapBytes})
	}
}

func (t *timeline) merge(momentNs uint64, part Interval) {
	index := int(momentNs / t.binNs)
	for len(t.bins) <= index {
		t.bins = append(t.bins, Interval{})
	}
	bin := &t.bins[index]
	bin.Wall += part.Wall
	bin.Comm += part.Comm
	bin.add(part.BytesSent, part.BytesReceived)
	bin.HeapBytes = max(bin.HeapBytes, part.HeapBytes)
}

func (t *timeline) rows() []Interval {
	rows := append([]Interval{}, t.bins...)
	for len(rows) > 0 && rows[len(rows)-1] == (Interval{}) {
		rows = rows[:len(rows)-1]
	}
	for i := range rows {
		rows[i].Start, rows[i].End = units.FromNs(uint64(i)*t.binNs), units.FromNs(uint64(i+1)*t.binNs)
	}
	return rows
}

// CoarseTimeline returns the timeline in at most count intervals.
func (s *Summary) CoarseTimeline(count int) []Interval {
	if len(s.Timeline) <= count {
		return s.Timeline
	}
	// merge needs only the ratio of the widths, so bins stand in for nanoseconds.
	t := timeline{binNs: uint64((len(s.Timeline) + count - 1) / count)}
	for i, interval := range s.Timeline {
		t.merge(uint64(i), interval)
		last := &t.bins[len(t.bins)-1]
		if last.End == 0 {
			last.Start = interval.Start
		}
		last.End = interval.End
	}
	return t.bins
}
