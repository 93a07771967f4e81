package traffic

import (
	"cmp"
	"slices"

	"commlens/profiler/internal/units"
)

// heaviest keeps the cells with the most bytes, then the most messages.
type heaviest struct {
	count int
	cells []Cell
	// lightest is the last of them, once some have been dropped.
	lightest *Cell
}

func heavierFirst(a, b Cell) int {
	if a.Counts != b.Counts {
		return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(b.Messages, a.Messages))
	}
	return ByPair(a, b)
}

func (h *heaviest) add(cell Cell) {
	if h.lightest != nil && heavierFirst(cell, *h.lightest) > 0 {
		return
	}
	h.cells = append(h.cells, cell)
	if len(h.cells)/2 <= h.count {
		return
	}
	if kept := h.sorted(); len(kept) > 0 {
		h.lightest = new(kept[len(kept)-1])
	}
}

func (h *heaviest) sorted() []Cell {
	slices.SortFunc(h.cells, heavierFirst)
	h.cells = h.cells[:min(h.count, len(h.cells))]
	return h.cells
}

// Heaviest returns that many of the cells: those with the most bytes, then the most messages.
func Heaviest(cells []Cell, count int) []Cell {
	h := heaviest{count: count}
	for _, cell := range cells {
		h.add(cell)
	}
	return h.sorted()
}

// Heaviest returns that many of all cells, by sender and then receiver, and their
// share of the bytes. It leaves out what ranks send to themselves.
func (m *Matrix) Heaviest(count int) (cells []Cell, share float64, err error) {
	h := heaviest{count: count}
	var all, kept float64
	err = m.Each(func(cell Cell) {
		if cell.From != cell.To {
			all += float64(cell.Bytes)
			h.add(cell)
		}
	})
	for _, cell := range h.sorted() {
		kept += float64(cell.Bytes)
	}
	return merged(h.cells), units.Share(kept, all), err
}
