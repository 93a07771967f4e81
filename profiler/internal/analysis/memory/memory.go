// Package memory says what fills a run's symmetric heap and windows, what the
// runtime keeps for itself, and how both grow with the number of PEs.
package memory

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"commlens/profiler/format"
	"commlens/profiler/run"
	"commlens/profiler/symbol"
)

// Usage is the memory of one run, in requested bytes.
type Usage struct {
	run.Coverage
	// Unfinished lists the ranks that did not finalize, whose live blocks need
	// not be leaks.
	Unfinished []int     `json:"unfinished_ranks"`
	Findings   []Finding `json:"findings"`
	Symmetric  Symmetric `json:"symmetric"`
	AllocMem   Heap      `json:"alloc_mem"`
	Windows    Heap      `json:"windows"`
	Targets    []Target  `json:"targets"` // by bytes, greatest first
	Runtime    Runtime   `json:"runtime"`
	Resident   Resident  `json:"resident"`

	sample sample
}

// Finding is something wrong, and the ranks on which it is.
type Finding struct {
	Kind    string `json:"kind"`
	Ranks   []int  `json:"ranks"`
	Message string `json:"message"`
}

// Resident is the peak resident memory of the rank with the most, and of each.
type Resident struct {
	RankResident
	Ranks []RankResident `json:"ranks"`
}

// RankResident is one rank's peak resident memory.
type RankResident struct {
	Rank      int    `json:"rank"`
	PeakBytes uint64 `json:"peak_bytes"`
}

// rank is one profile, with the means to name its sites.
type rank struct {
	*format.Profile
	symbols *symbol.Resolver
}

func (r rank) place(site int) symbol.Place {
	return r.symbols.Place(r.Profile, site)
}

// Analyse describes each kind of memory on the selected PE that has most of it,
// and the faults and the traffic of them all.
func Analyse(r *run.Run, symbols *symbol.Resolver, ranks run.Selection) (*Usage, error) {
	u := &Usage{Unfinished: []int{}, Findings: []Finding{}}
	var symmetric, allocMem, windows pool
	var fit fitting
	var sequences sequences
	var runtime rank
	targets := targets{}
	var err error
	u.Coverage, err = r.Each(ranks, func(p *format.Profile) {
		one := rank{p, symbols}
		if p.End.Kind != format.EndFinalize {
			u.Unfinished = append(u.Unfinished, p.Rank)
		}
		u.Resident.Ranks = append(u.Resident.Ranks, RankResident{p.Rank, p.Process.PeakResident})
		symmetric.add(one, &p.Symmetric)
		allocMem.add(one, p.AllocMem)
		windows.add(one, p.Windows)
		fit.add(&p.Symmetric)
		sequences.add(one)
		targets.add(one)
		u.sample.add(one)
		u.addGaps(p)
		if p.Runtime != nil && (runtime.Profile == nil || p.Runtime.Total.Bytes > runtime.Runtime.Total.Bytes) {
			runtime = one
		}
	})
	if err != nil {
		return nil, err
	}
	u.Resident.RankResident = slices.MaxFunc(u.Resident.Ranks,
		func(a, b RankResident) int { return cmp.Compare(a.PeakBytes, b.PeakBytes) })
	u.Symmetric = describeSymmetric(&symmetric, fit)
	u.AllocMem, u.Windows = allocMem.describe(), windows.describe()
	u.Targets, u.Runtime = targets.sorted(), describeRuntime(runtime)
	u.Findings = slices.Concat([]Finding{}, u.Symmetric.findings(), u.AllocMem.findings(), sequences.findings(), u.Findings)
	return u, nil
}

// addGaps keeps what the ranks said of their own tracking.
func (u *Usage) addGaps(p *format.Profile) {
	for _, gap := range p.Gaps {
		if gap.Kind != "mismatched_stop" && !strings.Contains(gap.Message, "the runtime's memory") {
			continue
		}
		i := slices.IndexFunc(u.Findings, func(f Finding) bool { return f.Kind == gap.Kind })
		if i < 0 {
			message := gap.Message
			if gap.Count > 1 {
				message += fmt.Sprintf(" It is the first of %d on rank %d.", gap.Count, p.Rank)
			}
			i, u.Findings = len(u.Findings), append(u.Findings, Finding{Kind: gap.Kind, Message: message})
		}
		u.Findings[i].Ranks = withRank(u.Findings[i].Ranks, p.Rank)
	}
}

// withRank adds a rank to a list that is built in rank order.
func withRank(ranks []int, rank int) []int {
	if len(ranks) > 0 && ranks[len(ranks)-1] == rank {
		return ranks
	}
	return append(ranks, rank)
}

// rows merges entries by a key, and keeps the order in which they came.
type rows[K comparable, V any] struct {
	index map[K]int
	list  []V
}

// at returns the row of a key, which begins as fresh. It is valid until the next call.
func (r *rows[K, V]) at(key K, fresh V) *V {
	if r.index == nil {
		r.index = map[K]int{}
	}
	if _, ok := r.index[key]; !ok {
		r.index[key], r.list = len(r.list), append(r.list, fresh)
	}
	return &r.list[r.index[key]]
}

// by returns the rows, greatest first. The list is never nil.
func (r *rows[K, V]) by(sizes ...func(V) uint64) []V {
	list := append([]V{}, r.list...)
	slices.SortStableFunc(list, func(a, b V) int {
		for _, size := range sizes {
			if order := cmp.Compare(size(b), size(a)); order != 0 {
				return order
			}
		}
		return 0
	})
	return list
}
