package page

import (
	"cmp"
	"slices"

	"commlens/profiler/internal/analysis/summary"
)

// byRank is some quantities of each rank, or of groups of neighbours. Group g
// has the ranks from First + g × Width, of which Counts[g] were read.
type byRank struct {
	First  int         `json:"first"`
	Last   int         `json:"last"`
	Width  int         `json:"width"`
	Counts []int       `json:"counts"`
	Means  [][]float64 `json:"means"` // by quantity, then group
	// Most is a group's greatest value of the first quantity, which a mean would hide.
	Most     []float64 `json:"most"`
	MostRank []int     `json:"most_rank"`
}

// groupRanks takes one or more rows, in rank order.
func groupRanks[T any](rows []T, maxGroups int, measure func(T) (rank int, values []float64)) byRank {
	first, quantities := measure(rows[0])
	last, _ := measure(rows[len(rows)-1])
	width := groupWidth(last-first+1, maxGroups)
	groups := (last-first)/width + 1
	b := byRank{
		First: first, Last: last, Width: width, Counts: make([]int, groups), Most: make([]float64, groups),
		MostRank: make([]int, groups),
	}
	for range quantities {
		b.Means = append(b.Means, make([]float64, groups))
	}
	for _, row := range rows {
		rank, values := measure(row)
		g := (rank - first) / width
		if b.Counts[g]++; b.Counts[g] == 1 || values[0] > b.Most[g] {
			b.Most[g], b.MostRank[g] = values[0], rank
		}
		for q, value := range values {
			b.Means[q][g] += (value - b.Means[q][g]) / float64(b.Counts[g])
		}
	}
	return b
}

// groupWidth returns the least power of two that cuts count things into at most
// maxGroups groups. Such groups tend to line up with nodes.
func groupWidth(count, maxGroups int) int {
	width := 1
	for count > width*maxGroups {
		width *= 2
	}
	return width
}

// extremeRanks keeps the ranks that computed most and least, in rank order.
func extremeRanks(ranks []summary.Rank, limit int) list[summary.Rank] {
	if len(ranks) <= limit {
		return first(ranks, limit)
	}
	sorted := slices.SortedStableFunc(slices.Values(ranks),
		func(a, b summary.Rank) int { return cmp.Compare(a.Compute(), b.Compute()) })
	kept := slices.Concat(sorted[:limit/2], sorted[len(sorted)-limit/2:])
	slices.SortFunc(kept, func(a, b summary.Rank) int { return a.Rank - b.Rank })
	return list[summary.Rank]{kept, len(ranks)}
}
