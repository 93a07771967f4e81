package summary

import (
	"cmp"
	"slices"

	"commlens/profiler/format"
)

// matrix collects traffic in the direction that the data moves. A message is
// counted by its sender, or by its receiver if the sender's profile is not read.
type matrix struct {
	cells   []Cell // a pair can occur twice, as a put and as a get
	read    map[int]bool
	hearsay map[int][]Cell // by sender, until that sender is read
	outside Traffic
}

func newMatrix() matrix {
	return matrix{cells: []Cell{}, read: map[int]bool{}, hearsay: map[int][]Cell{}}
}

func (m *matrix) add(p *format.Profile) {
	m.read[p.Rank] = true
	delete(m.hearsay, p.Rank)
	for _, peer := range p.Peers {
		if peer.Rank == format.OutsideRank {
			m.outside.add(peer.Sent, peer.Received, peer.Put, peer.Got)
			continue
		}
		m.cells = appendCell(m.cells, p.Rank, peer.Rank, peer.Sent, peer.Put)
		m.cells = appendCell(m.cells, peer.Rank, p.Rank, peer.Got)
		if !m.read[peer.Rank] {
			m.hearsay[peer.Rank] = appendCell(m.hearsay[peer.Rank], peer.Rank, p.Rank, peer.Received)
		}
	}
}

func appendCell(cells []Cell, from, to int, parts ...format.Traffic) []Cell {
	cell := Cell{From: int32(from), To: int32(to)}
	if cell.add(parts...); cell.Traffic == (Traffic{}) {
		return cells
	}
	return append(cells, cell)
}

func (t *Traffic) add(parts ...format.Traffic) {
	for _, part := range parts {
		t.Messages += part.Messages
		t.Bytes += part.Bytes
	}
}

func (m *matrix) rows() []Cell {
	for _, cells := range m.hearsay {
		m.cells = append(m.cells, cells...)
	}
	byPair := func(a, b Cell) int { return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(a.To, b.To)) }
	slices.SortFunc(m.cells, byPair)
	merged := m.cells[:0]
	for _, cell := range m.cells {
		if last := len(merged) - 1; last >= 0 && byPair(merged[last], cell) == 0 {
			merged[last].add(format.Traffic(cell.Traffic))
		} else {
			merged = append(merged, cell)
		}
	}
	return merged
}

// HeaviestPairs returns the cells with the most bytes, then the most messages.
func (s *Summary) HeaviestPairs(count int) []Cell {
	var heaviest []Cell
	keep := func() {
		slices.SortStableFunc(heaviest, func(a, b Cell) int {
			return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(b.Messages, a.Messages))
		})
		heaviest = heaviest[:min(count, len(heaviest))]
	}
	for _, cell := range s.Matrix {
		if heaviest = append(heaviest, cell); len(heaviest)/2 > count {
			keep()
		}
	}
	keep()
	return heaviest
}
