package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"commlens/profiler/internal/units"
)

// table lays out rows under a heading row whose first cell is the title.
type table struct {
	rows  [][]string
	right []bool
	notes map[int][]string // lines that follow a row
}

// newTable takes the headings. One that begins with > is set flush right.
func newTable(headings ...string) *table {
	t := &table{rows: [][]string{nil}, notes: map[int][]string{}}
	for _, heading := range headings {
		text, right := strings.CutPrefix(heading, ">")
		t.rows[0], t.right = append(t.rows[0], text), append(t.right, right)
	}
	return t
}

func (t *table) add(cells ...string) {
	for i := range cells {
		cells[i] = Plain(cells[i])
	}
	cells[0] = "  " + cells[0]
	t.rows = append(t.rows, cells)
}

func (t *table) note(text string) {
	t.notes[len(t.rows)-1] = append(t.notes[len(t.rows)-1], text)
}

// lines returns the heading and the rows. A column that is empty is left out.
func (t *table) lines() []string {
	widths := make([]int, len(t.right))
	for _, row := range t.rows[1:] {
		for i, cell := range row {
			if cell != "" {
				widths[i] = max(widths[i], width(cell), width(t.rows[0][i]))
			}
		}
	}
	var lines []string
	for at, row := range t.rows {
		var line strings.Builder
		for i, cell := range row {
			if widths[i] == 0 {
				continue
			}
			if padding := strings.Repeat(" ", widths[i]-width(cell)); t.right[i] {
				line.WriteString(padding + cell + "  ")
			} else {
				line.WriteString(cell + padding + "  ")
			}
		}
		lines = append(append(lines, strings.TrimRight(line.String(), " ")), t.notes[at]...)
	}
	return lines
}

// tables prints those that have rows: two side by side, if they fit.
func (p *page) tables(tables ...*table) {
	const gutter = 5
	var blocks [][]string
	var widths []int
	for _, t := range tables {
		if len(t.rows) > 1 {
			lines, widest := t.lines(), 0
			for _, line := range lines {
				widest = max(widest, width(line))
			}
			blocks, widths = append(blocks, lines), append(widths, widest)
		}
	}
	if len(blocks) == 2 && widths[0]+gutter+widths[1] <= p.Width {
		joined := append(blocks[0], make([]string, max(len(blocks[1])-len(blocks[0]), 0))...)
		for i, line := range blocks[1] {
			joined[i] += strings.Repeat(" ", widths[0]+gutter-width(joined[i])) + line
		}
		blocks = [][]string{joined}
	}
	for _, lines := range blocks {
		p.gap()
		p.heading(lines[0])
		for _, line := range lines[1:] {
			p.line("%s", line)
		}
	}
}

// title names a table that shows the first shown of total rows.
func title(name string, shown, total int) string {
	if shown >= total {
		return name
	}
	return fmt.Sprintf("%s (%d of %d)", name, shown, total)
}

// firstRows returns a table for at most so many rows of a list, and those rows.
func firstRows[T any](rows int, list []T, name string, headings ...string) (*table, []T) {
	shown := min(rows, len(list))
	return newTable(append([]string{title(name, shown, len(list))}, headings...)...), list[:shown]
}

// largestRows is firstRows for a tree that is listed depth first. No parent is
// smaller than its children, so the largest nodes still form a tree.
func largestRows[T any, N cmp.Ordered](rows int, tree []T, size func(T) N, name string, headings ...string) (*table, []T) {
	order := make([]int, len(tree))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(size(tree[b]), size(tree[a])) })
	t, order := firstRows(rows, order, name, headings...)
	slices.Sort(order)
	var nodes []T
	for _, i := range order {
		nodes = append(nodes, tree[i])
	}
	return t, nodes
}

// indented sets a node's name at its depth in a tree.
func indented(depth int, name string) string {
	const deepest = 12
	return strings.Repeat("  ", min(depth, deepest)) + name
}

func bytesOrBlank(n uint64) string {
	if n == 0 {
		return ""
	}
	return units.Bytes(n)
}

func countOrBlank(n uint64) string {
	if n == 0 {
		return ""
	}
	return units.Count(n)
}
