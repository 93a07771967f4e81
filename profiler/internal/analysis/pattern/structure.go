package pattern

import (
	"cmp"
	"math/bits"
	"slices"
)

// axis is a line or a cycle of vertices that begins at the corner.
type axis struct {
	vertices []int32
	cycle    bool
}

// byStructure lays out a product of lines and cycles from its arcs alone: it
// follows the axes from a corner, and fills in the rest breadth first.
func byStructure(g, full *graph) *layout {
	corner, maxDegree := g.degrees()
	if len(g.row(corner)) == 0 || maxDegree > 2*bits.Len32(uint32(g.size())) {
		return nil
	}
	axes := findAxes(g, corner)
	order, depth := g.breadthFirst(corner)
	if axes == nil || len(order) != len(depth) {
		return nil
	}
	dims := make([]int, len(axes))
	for i, axis := range axes {
		dims[i] = len(axis.vertices)
	}
	l, onAxis := newLayout(g.size(), dims), make([]bool, g.size())
	for i, axis := range axes {
		l.periodic[i] = axis.cycle
		for x, v := range axis.vertices {
			l.at[v][i], onAxis[v] = x, true
		}
	}
	reach := func(i, x int) int {
		if axes[i].cycle {
			return min(x, dims[i]-x)
		}
		return x
	}
	for _, v := range order {
		for _, a := range g.row(v) {
			if onAxis[v] || depth[a.peer] >= depth[v] {
				continue
			}
			for i, x := range l.at[a.peer] {
				if reach(i, x) > reach(i, l.at[v][i]) {
					l.at[v][i] = x
				}
			}
		}
	}
	if !l.isOneToOne() {
		return nil
	}
	if len(full.arcs) > len(g.arcs) {
		return l.joined(squaresWithoutDiagonal(l, full, corner))
	}
	return l.joined(squaresByTraffic(l, g, corner))
}

// findAxes takes a cycle of 4 for two lines of 2, from which its arcs cannot tell it.
func findAxes(g *graph, corner int32) []axis {
	var axes []axis
	taken, points := map[int32]bool{}, 1
	for _, first := range g.row(corner) {
		if taken[first.peer] {
			continue
		}
		next := axis{vertices: []int32{corner}}
		for before, v := corner, first.peer; v >= 0 && !next.cycle; {
			if taken[v] {
				return nil
			}
			taken[v], next.vertices = true, append(next.vertices, v)
			before, v = v, straightOn(g, before, v)
			next.cycle = v == corner
		}
		axes, points = append(axes, next), points*len(next.vertices)
		if points > int(g.size()) {
			return nil
		}
	}
	if points != int(g.size()) {
		return nil
	}
	return axes
}

// straightOn returns the neighbour of v that makes no square with the step to v, or -1.
func straightOn(g *graph, before, v int32) int32 {
	for _, a := range g.row(v) {
		if a.peer != before && g.common(before, a.peer) == 1 {
			return a.peer
		}
	}
	return -1
}

// squaresWithoutDiagonal pairs the dimensions of 2 that must be one cycle of 4,
// since the stencil does not reach across both.
func squaresWithoutDiagonal(l *layout, full *graph, corner int32) (pairs [][2]int) {
	crossed := map[[2]int]bool{}
	for _, a := range full.row(corner) {
		if moved := movedDims(l.at[a.peer]); len(moved) == 2 {
			crossed[[2]int(moved)] = true
		}
	}
	paired := make([]bool, len(l.dims))
	for i := range l.dims {
		for j := i + 1; j < len(l.dims); j++ {
			if l.dims[i] == 2 && l.dims[j] == 2 && !paired[i] && !paired[j] && !crossed[[2]int{i, j}] {
				pairs, paired[i], paired[j] = append(pairs, [2]int{i, j}), true, true
			}
		}
	}
	return pairs
}

func movedDims(at []int) (moved []int) {
	for i, x := range at {
		if x != 0 {
			moved = append(moved, i)
		}
	}
	return moved
}

// squaresByTraffic pairs dimensions of 2 that carry like traffic into cycles of 4.
// It pairs none where that would mix open and periodic sides, or spoil a hypercube.
func squaresByTraffic(l *layout, g *graph, corner int32) (pairs [][2]int) {
	if l.hasOpenSide() {
		return nil
	}
	traffic := make([]arc, len(l.dims))
	var twos, single []int
	for _, a := range g.row(corner) {
		if moved := movedDims(l.at[a.peer]); len(moved) == 1 && l.dims[moved[0]] == 2 {
			traffic[moved[0]], twos = a, append(twos, moved[0])
		}
	}
	slices.SortStableFunc(twos, func(i, j int) int {
		return cmp.Or(cmp.Compare(traffic[i].messages, traffic[j].messages),
			cmp.Compare(traffic[i].bytes, traffic[j].bytes))
	})
	near := func(a, b float32) bool { return max(a, b) <= 1.4*min(a, b) }
	alike := func(i, j int) bool {
		return near(traffic[i].messages, traffic[j].messages) && near(traffic[i].bytes, traffic[j].bytes)
	}
	for rest := twos; len(rest) > 0; {
		if len(rest) > 1 && alike(rest[0], rest[1]) {
			pairs, rest = append(pairs, [2]int(rest)), rest[2:]
		} else {
			single, rest = append(single, rest[0]), rest[1:]
		}
	}
	if len(twos) < len(l.dims) || len(single) == 0 {
		return pairs
	}
	// A periodic side of 2 has both its neighbours in one rank, and so twice the messages.
	if len(single) == 1 && len(pairs) > 0 && traffic[single[0]].messages > 0 &&
		near(traffic[single[0]].messages, 2*traffic[pairs[0][0]].messages) {
		return pairs
	}
	return nil
}

// joined turns each pair of dimensions of 2 into one of 4.
func (l *layout) joined(pairs [][2]int) *layout {
	if len(pairs) == 0 {
		return l
	}
	var kept, dims []int
	for i, size := range l.dims {
		if !slices.ContainsFunc(pairs, func(pair [2]int) bool { return pair[0] == i || pair[1] == i }) {
			kept, dims = append(kept, i), append(dims, size)
		}
	}
	joined := newLayout(int32(len(l.at)), append(dims, slices.Repeat([]int{4}, len(pairs))...))
	for v, at := range l.at {
		for i, from := range kept {
			joined.at[v][i] = at[from]
		}
		for i, pair := range pairs {
			joined.at[v][len(kept)+i] = 2*at[pair[0]] + (at[pair[0]] ^ at[pair[1]])
		}
	}
	return joined
}
