package summary

import (
	"commlens/profiler/format"
	"commlens/profiler/symbol"
)

func describeHeap(p *format.Profile, symbols *symbol.Resolver) Heap {
	from := &p.Symmetric
	heap := Heap{
		Rank: p.Rank, PeakBytes: from.PeakBytes, LiveBytes: from.LiveBytes, Allocations: from.Allocations,
		Failed: from.Failed, Capacity: from.Capacity,
	}
	keepLarger := func(kept *HeapSite, site int, bytes uint64) {
		if bytes > kept.Bytes {
			*kept = HeapSite{symbols.Site(p, site).Location, bytes}
		}
	}
	for _, site := range from.Sites {
		keepLarger(&heap.MostLive, site.Site, site.LiveBytes)
		keepLarger(&heap.MostAtPeak, site.Site, site.AtPeakBytes)
	}
	if len(from.Failures) > 0 {
		keepLarger(&heap.Refused, from.Failures[0].Site, from.Failures[0].Bytes)
	}
	return heap
}
