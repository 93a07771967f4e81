package page

import "commlens/profiler/internal/analysis/memory"

type memoryData struct {
	Findings   list[string]        `json:"findings"`
	Unfinished int                 `json:"unfinished_ranks"`
	Resident   byRank              `json:"resident"`
	Symmetric  symmetric           `json:"symmetric"`
	AllocMem   heap                `json:"alloc_mem"`
	Windows    heap                `json:"windows"`
	Targets    list[memory.Target] `json:"targets"`
	Runtime    runtimeMemory       `json:"runtime"`
}

type heap struct {
	Rank        int                   `json:"rank"`
	PeakBytes   uint64                `json:"peak_bytes"`
	LiveBytes   uint64                `json:"live_bytes"`
	Allocations uint64                `json:"allocations"`
	Failed      uint64                `json:"failed"`
	Sites       list[memory.HeapSite] `json:"sites"`
}

type symmetric struct {
	heap
	Capacity uint64            `json:"capacity_bytes"`
	Setting  string            `json:"setting"`
	Timeline []memory.Interval `json:"timeline"`
}

type runtimeMemory struct {
	Tracked     bool                        `json:"tracked"`
	Rank        int                         `json:"rank"`
	Bytes       uint64                      `json:"bytes"`
	PeakBytes   uint64                      `json:"peak_bytes"`
	Untyped     uint64                      `json:"untyped_bytes"`
	SharedBytes uint64                      `json:"shared_bytes"`
	ByCall      list[memory.RuntimeCall]    `json:"by_call"`
	ByLibrary   list[memory.RuntimeLibrary] `json:"by_library"`
	ByType      list[memory.RuntimeType]    `json:"by_type"`
}

func describeMemory(u *memory.Usage, l limits) memoryData {
	rows, s, r := l.rows/4, &u.Symmetric, &u.Runtime
	brief := func(h memory.Heap) heap {
		return heap{h.Rank, h.PeakBytes, h.LiveBytes, h.Allocations, h.Failed, first(h.Sites, rows)}
	}
	return memoryData{
		Findings:   firstAs(u.Findings, rows, func(f memory.Finding) string { return f.Message }),
		Unfinished: len(u.Unfinished),
		Resident: groupRanks(u.Resident.Ranks, l.columns, func(r memory.RankResident) (int, []float64) {
			return r.Rank, []float64{float64(r.PeakBytes)}
		}),
		Symmetric: symmetric{brief(s.Heap), s.Capacity, s.Setting, s.Timeline},
		AllocMem:  brief(u.AllocMem), Windows: brief(u.Windows), Targets: first(u.Targets, rows),
		Runtime: runtimeMemory{
			r.Tracked, r.Rank, r.Bytes, r.PeakBytes, r.UntypedBytes, r.SharedBytes,
			first(r.ByCall, rows), first(r.ByLibrary, rows), first(r.ByType, rows),
		},
	}
}
