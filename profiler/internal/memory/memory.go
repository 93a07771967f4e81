// Package memory says how much of the symmetric heap a run used, and where.
package memory

import (
	"cmp"
	"slices"

	"commlens/profiler/format"
	"commlens/profiler/internal/run"
	"commlens/profiler/internal/symbol"
)

// Usage is the memory of one run, in requested bytes.
type Usage struct {
	run.Coverage
	// Unfinished lists the ranks that did not finalize, whose live blocks need
	// not be leaks.
	Unfinished []int    `json:"unfinished_ranks"`
	Symmetric  Heap     `json:"symmetric"`
	Runtime    Runtime  `json:"runtime"`
	Resident   Resident `json:"resident"`
}

// Heap is the symmetric heap of the PE with the highest peak.
type Heap struct {
	Rank        int        `json:"rank"`
	PeakBytes   uint64     `json:"peak_bytes"`
	LiveBytes   uint64     `json:"live_bytes"`
	Allocations uint64     `json:"allocations"`
	Frees       uint64     `json:"frees"`
	Failed      uint64     `json:"failed"`
	Sites       []HeapSite `json:"sites"` // by peak, greatest first
}

// HeapSite accounts for the blocks that one call in the source allocated.
type HeapSite struct {
	Call string `json:"call"`
	*symbol.Site
	Allocations uint64 `json:"allocations"`
	Bytes       uint64 `json:"bytes"`
	PeakBytes   uint64 `json:"peak_bytes"`
	LiveBytes   uint64 `json:"live_bytes"`
}

// Runtime is what the MPI or OpenSHMEM library allocated for itself. Profiles
// do not record it, so it is empty.
type Runtime struct {
	Bytes  uint64        `json:"bytes"`
	ByType []RuntimeType `json:"by_type"`
	ByCall []RuntimeCall `json:"by_call"`
}

// RuntimeType is the runtime's objects of one type.
type RuntimeType struct {
	Type    string `json:"type"`
	Bytes   uint64 `json:"bytes"`
	Objects uint64 `json:"objects"`
}

// RuntimeCall is what the runtime allocated during one function.
type RuntimeCall struct {
	Call  string `json:"call"`
	Bytes uint64 `json:"bytes"`
}

// Resident is the highest peak of resident memory of any rank.
type Resident struct {
	Rank      int    `json:"rank"`
	PeakBytes uint64 `json:"peak_bytes"`
}

// Analyse finds the selected PE that used most.
func Analyse(r *run.Run, symbols *symbol.Resolver, ranks run.Selection) (*Usage, error) {
	usage := &Usage{Unfinished: []int{}, Runtime: Runtime{ByType: []RuntimeType{}, ByCall: []RuntimeCall{}}}
	var fullest *format.Profile
	var err error
	usage.Coverage, err = r.Each(ranks, func(p *format.Profile) {
		if p.End.Kind != format.EndFinalize {
			usage.Unfinished = append(usage.Unfinished, p.Rank)
		}
		if fullest == nil || p.Process.PeakResident > usage.Resident.PeakBytes {
			usage.Resident = Resident{p.Rank, p.Process.PeakResident}
		}
		if fullest == nil || fuller(&p.Symmetric, &fullest.Symmetric) {
			fullest = p
		}
	})
	if err != nil {
		return nil, err
	}
	usage.Symmetric = describeHeap(fullest, symbols)
	return usage, nil
}

func fuller(a, b *format.Heap) bool {
	return cmp.Or(cmp.Compare(a.PeakBytes, b.PeakBytes), cmp.Compare(a.Failed, b.Failed), cmp.Compare(a.LiveBytes, b.LiveBytes)) > 0
}

func describeHeap(p *format.Profile, symbols *symbol.Resolver) Heap {
	recorded := &p.Symmetric
	heap := Heap{
		Rank: p.Rank, PeakBytes: recorded.PeakBytes, LiveBytes: recorded.LiveBytes,
		Allocations: recorded.Allocations, Frees: recorded.Frees, Failed: recorded.Failed, Sites: []HeapSite{},
	}
	rows := map[HeapSite]int{}
	for _, site := range recorded.Sites {
		key := HeapSite{Call: p.Functions[p.Sites[site.Site].Function].Name, Site: symbols.Site(p, site.Site)}
		if _, ok := rows[key]; !ok {
			rows[key] = len(heap.Sites)
			heap.Sites = append(heap.Sites, key)
		}
		row := &heap.Sites[rows[key]]
		row.Allocations += site.Allocations
		row.Bytes += site.Bytes
		row.LiveBytes += site.LiveBytes
		// The parts of a line need not have peaked together, so this is a bound.
		row.PeakBytes = min(row.PeakBytes+site.PeakBytes, heap.PeakBytes)
	}
	slices.SortStableFunc(heap.Sites, func(a, b HeapSite) int { return cmp.Compare(b.PeakBytes, a.PeakBytes) })
	return heap
}
