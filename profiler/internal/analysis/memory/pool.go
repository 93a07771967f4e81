package memory

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"commlens/profiler/format"
	"commlens/profiler/internal/units"
	"commlens/profiler/run"
	"commlens/profiler/symbol"
)

// Heap is one pool of the PE with the highest peak. Its failures and bad frees
// are those of all PEs.
type Heap struct {
	Rank        int        `json:"rank"`
	PeakBytes   uint64     `json:"peak_bytes"`
	PeakAt      float64    `json:"peak_at_s"`
	LiveBytes   uint64     `json:"live_bytes"`
	Allocations uint64     `json:"allocations"`
	Frees       uint64     `json:"frees"`
	Failed      uint64     `json:"failed"`
	Sites       []HeapSite `json:"sites"` // by peak, greatest first
	Failures    []Failure  `json:"failures"`
	BadFrees    []BadFree  `json:"bad_frees"`
}

// HeapSite accounts for the blocks that one call in the source allocated.
type HeapSite struct {
	symbol.Place
	Allocations uint64 `json:"allocations"`
	Bytes       uint64 `json:"bytes"`
	MinBytes    uint64 `json:"min_bytes"`
	MaxBytes    uint64 `json:"max_bytes"`
	PeakBytes   uint64 `json:"peak_bytes"`
	AtPeakBytes uint64 `json:"at_peak_bytes"`
	LiveBytes   uint64 `json:"live_bytes"`
	LiveBlocks  uint64 `json:"live_blocks"`
	// The lifetimes are those of the blocks that were freed.
	MeanLifetime float64 `json:"mean_lifetime_s"`
	MaxLifetime  float64 `json:"max_lifetime_s"`
}

// Failure is the first failed request of one call, on the first of its ranks.
type Failure struct {
	symbol.Place
	Ranks     []int    `json:"ranks"`
	Count     uint64   `json:"count"` // on all of them
	Bytes     uint64   `json:"bytes"`
	At        float64  `json:"at_s"`
	LiveBytes uint64   `json:"live_bytes"`
	Holders   []Holder `json:"live"` // the calls that held most then
}

// Holder is what one call's blocks came to.
type Holder struct {
	symbol.Place
	Bytes uint64 `json:"bytes"`
}

// BadFree is a call that gave back an address which was no live block.
type BadFree struct {
	symbol.Place
	Ranks   []int         `json:"ranks"`
	Count   uint64        `json:"count"`
	FreedBy *symbol.Place `json:"freed_by,omitempty"` // nil if the address is unknown
}

// pool gathers one kind of memory from the ranks.
type pool struct {
	fullest  rank
	heap     *format.Heap
	failures rows[symbol.Place, Failure]
	badFrees rows[[2]symbol.Place, BadFree]
}

func (p *pool) add(r rank, heap *format.Heap) {
	if heap == nil {
		heap = &format.Heap{}
	}
	if p.heap == nil || cmp.Or(cmp.Compare(heap.PeakBytes, p.heap.PeakBytes), cmp.Compare(heap.Failed, p.heap.Failed),
		cmp.Compare(heap.LiveBytes, p.heap.LiveBytes), cmp.Compare(heap.Allocations, p.heap.Allocations)) > 0 {
		p.fullest, p.heap = r, heap
	}
	for _, failure := range heap.Failures {
		var holders rows[symbol.Place, Holder]
		for _, holder := range failure.Holders {
			holders.at(r.place(holder.Site), Holder{Place: r.place(holder.Site)}).Bytes += holder.Bytes
		}
		row := p.failures.at(r.place(failure.Site), Failure{
			Place: r.place(failure.Site), Bytes: failure.Bytes, At: units.FromNs(failure.AtNs),
			LiveBytes: failure.LiveBytes,
			Holders:   holders.by(func(h Holder) uint64 { return h.Bytes }),
		})
		row.Ranks, row.Count = withRank(row.Ranks, r.Rank), row.Count+failure.Count
	}
	for _, bad := range heap.BadFrees {
		key, fresh := [2]symbol.Place{r.place(bad.Site)}, BadFree{Place: r.place(bad.Site)}
		if bad.FreedBy != format.None {
			key[1], fresh.FreedBy = r.place(bad.FreedBy), new(r.place(bad.FreedBy))
		}
		row := p.badFrees.at(key, fresh)
		row.Ranks, row.Count = withRank(row.Ranks, r.Rank), row.Count+bad.Count
	}
}

func (p *pool) describe() Heap {
	h := p.heap
	return Heap{
		Rank: p.fullest.Rank, PeakBytes: h.PeakBytes, PeakAt: units.FromNs(h.PeakNs), LiveBytes: h.LiveBytes,
		Allocations: h.Allocations, Frees: h.Frees, Failed: h.Failed,
		Sites: heapSites(p.fullest, h), Failures: p.failures.by(), BadFrees: p.badFrees.by(),
	}
}

func heapSites(r rank, heap *format.Heap) []HeapSite {
	var sites rows[symbol.Place, HeapSite]
	for _, site := range heap.Sites {
		row := sites.at(r.place(site.Site), HeapSite{Place: r.place(site.Site), MinBytes: math.MaxUint64})
		lifetimes := row.MeanLifetime*float64(row.Allocations-row.LiveBlocks) + units.FromNs(site.LifetimeNs)
		row.Allocations += site.Allocations
		row.Bytes += site.Bytes
		row.LiveBytes += site.LiveBytes
		row.LiveBlocks += site.LiveBlocks
		row.AtPeakBytes += site.AtPeakBytes
		row.MinBytes, row.MaxBytes = min(row.MinBytes, site.MinBytes), max(row.MaxBytes, site.MaxBytes)
		row.MeanLifetime = units.Share(lifetimes, float64(row.Allocations-row.LiveBlocks))
		row.MaxLifetime = max(row.MaxLifetime, units.FromNs(site.LongestNs))
		// The copies of an inlined line need not have peaked together, so this is a bound.
		row.PeakBytes = min(row.PeakBytes+site.PeakBytes, heap.PeakBytes)
	}
	for place, peak := range peaksOfSteps(r, heap) {
		if i, ok := sites.index[place]; ok {
			sites.list[i].PeakBytes = peak
		}
	}
	return sites.by(func(s HeapSite) uint64 { return s.PeakBytes })
}

// peaksOfSteps returns each line's exact peak, however many copies of it the
// compiler made. It returns none unless the steps tell the pool's whole story.
func peaksOfSteps(r rank, heap *format.Heap) map[symbol.Place]uint64 {
	if uint64(len(heap.Steps)) != heap.StepCount || len(heap.BadFrees) > 0 {
		return nil
	}
	// A step does not say whether it failed, unless all of its site's did.
	failing := map[int]bool{}
	for _, failure := range heap.Failures {
		failing[failure.Site] = true
	}
	if slices.ContainsFunc(heap.Sites, func(s format.HeapSite) bool { return failing[s.Site] }) {
		return nil
	}
	live, peaks := map[symbol.Place]uint64{}, map[symbol.Place]uint64{}
	var frees uint64
	for i, step := range heap.Steps {
		if failing[step.Site] {
			continue
		}
		if step.Block > 0 && step.Block <= uint64(i) {
			old := heap.Steps[step.Block-1]
			live[r.place(old.Site)] -= old.Bytes
			frees++
		}
		place := r.place(step.Site)
		live[place] += step.Bytes
		peaks[place] = max(peaks[place], live[place])
	}
	if frees != heap.Frees { // one went unseen
		return nil
	}
	return peaks
}

func (h *Heap) findings() (found []Finding) {
	for _, f := range h.Failures {
		message := fmt.Sprintf("%s could not get %s (%s bytes) on %s, with %s live",
			f.Place, units.Bytes(f.Bytes), units.Count(f.Bytes), run.NameRanks(f.Ranks), units.Bytes(f.LiveBytes))
		const named = 3
		for i, holder := range f.Holders[:min(len(f.Holders), named)] {
			message += fmt.Sprintf("%s %s from %s", []string{":", ",", ","}[i], units.Bytes(holder.Bytes), holder.Site)
		}
		found = append(found, Finding{"failed_allocation", f.Ranks, message + "."})
	}
	for _, bad := range h.BadFrees {
		kind, what := "unknown_free", "an address that is not that of a live block"
		if bad.FreedBy != nil {
			kind, what = "double_free", "a block that was already freed by "+bad.FreedBy.String()
		}
		found = append(found, Finding{kind, bad.Ranks, fmt.Sprintf("%s was given %s, on %s.", bad.Place, what, run.NameRanks(bad.Ranks))})
	}
	return found
}
