// Package traffic holds what ranks send to each other. A run's traffic is a
// [Matrix] of exact counts. The placement search needs only a weight for each
// pair, a [Flow], which comes from such a matrix or from a file ([Read]).
package traffic

import (
	"cmp"
	"slices"

	"commlens/profiler/format"
)

// Counts is a number of messages and their payload.
type Counts struct {
	Messages uint64 `json:"messages"`
	Bytes    uint64 `json:"bytes"`
}

func (c *Counts) add(parts ...format.Traffic) {
	for _, part := range parts {
		c.Messages += part.Messages
		c.Bytes += part.Bytes
	}
}

// Cell is the data that moved from one rank to another.
type Cell struct {
	From int32 `json:"from"`
	To   int32 `json:"to"`
	Counts
}

// Flow is the weight of a pair of ranks. It is not a Cell, because a file may
// give fractions of a byte, and a search holds up to MaxEntries of them.
type Flow struct {
	From, To int32
	Bytes    float64
}

// Crosses reports whether the flow moves bytes between two different ranks.
func (f Flow) Crosses() bool { return f.From != f.To && f.Bytes > 0 }

// ByPair orders cells by sender, then receiver.
func ByPair(a, b Cell) int {
	if a.From != b.From {
		return cmp.Compare(a.From, b.From)
	}
	return cmp.Compare(a.To, b.To)
}

// merged sorts cells and adds up those of one pair, in place.
func merged(cells []Cell) []Cell {
	slices.SortFunc(cells, ByPair)
	kept := cells[:0]
	for _, cell := range cells {
		if last := len(kept) - 1; last >= 0 && ByPair(kept[last], cell) == 0 {
			kept[last].add(format.Traffic(cell.Counts))
		} else {
			kept = append(kept, cell)
		}
	}
	return kept
}
