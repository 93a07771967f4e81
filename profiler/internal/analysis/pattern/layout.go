package pattern

import "slices"

// layout is a guess at every vertex's coordinates, which explains checks.
type layout struct {
	dims      []int
	at        [][]int
	periodic  []bool
	diagonals bool
}

func newLayout(n int32, dims []int) *layout {
	l := &layout{dims: dims, at: make([][]int, n), periodic: make([]bool, len(dims))}
	flat := make([]int, int(n)*len(dims))
	for v := range l.at {
		l.at[v], flat = flat[:len(dims):len(dims)], flat[len(dims):]
	}
	return l
}

// locate lays out a graph whose arcs along the dimensions are those of axes.
func locate(axes, full *graph) *layout {
	if l := byNumbering(axes); l != nil && l.explains(full) {
		return l
	}
	if l := byStructure(axes, full); l != nil && l.explains(full) {
		return l.largestFirst()
	}
	return nil
}

func (l *layout) hasOpenSide() bool {
	for i, size := range l.dims {
		if size > 2 && !l.periodic[i] {
			return true
		}
	}
	return false
}

// explains reports whether the graph is one stencil of nearest neighbours, whole
// at every point of the layout. It sets periodic and diagonals.
func (l *layout) explains(g *graph) bool {
	if !l.isOneToOne() {
		return false
	}
	clear(l.periodic)
	const forward, backward = 1, 2
	offsets := map[uint64]int{} // two bits for each dimension
	for v := range g.size() {
		for _, a := range g.row(v) {
			var offset uint64
			for i, x := range l.at[a.peer] {
				step := x - l.at[v][i]
				if last := l.dims[i] - 1; last > 1 && (step == last || step == -last) {
					step, l.periodic[i] = -step/last, true
				}
				switch step {
				case 0:
				case 1:
					offset |= forward << (2 * i)
				case -1:
					offset |= backward << (2 * i)
				default:
					return false
				}
			}
			offsets[offset]++
		}
	}
	for offset, count := range offsets {
		expected := 1
		for i, size := range l.dims {
			if offset>>(2*i)&3 != 0 && !l.periodic[i] {
				size--
			}
			expected *= size
		}
		if count != expected {
			return false
		}
	}
	for i := range l.dims {
		if offsets[forward<<(2*i)] == 0 {
			return false
		}
	}
	l.diagonals = len(offsets) > 2*len(l.dims)
	// On so few points, a chord or two would pass for diagonals.
	n := len(l.at)
	return !l.diagonals || slices.Max(l.dims) > 2 || len(g.arcs) >= n*(n-2) && (n > 4 || len(g.arcs) == n*(n-1))
}

func (l *layout) isOneToOne() bool {
	points := 1
	for _, size := range l.dims {
		if points *= size; points > len(l.at) {
			return false
		}
	}
	taken := make([]bool, points)
	for _, at := range l.at {
		point := 0
		for i, x := range at {
			point = point*l.dims[i] + x
		}
		if taken[point] {
			return false
		}
		taken[point] = true
	}
	return true
}

func (l *layout) largestFirst() *layout {
	order := make([]int, len(l.dims))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return l.dims[b] - l.dims[a] })
	sorted := newLayout(int32(len(l.at)), make([]int, len(order)))
	sorted.diagonals = l.diagonals
	for i, from := range order {
		sorted.dims[i], sorted.periodic[i] = l.dims[from], l.periodic[from]
		for v, at := range l.at {
			sorted.at[v][i] = at[from]
		}
	}
	return sorted
}

// byNumbering finds a layout in which the vertices count along the dimensions.
// Each dimension's stride is then a neighbour of vertex 0.
func byNumbering(g *graph) *layout {
	n, tries := g.size(), 32
	var extend func(dims []int, stride int32) *layout
	extend = func(dims []int, stride int32) *layout {
		if stride == n {
			tries--
			l := newLayout(n, dims)
			for v, at := range l.at {
				for i, size := range slices.Backward(dims) {
					at[i], v = v%size, v/size
				}
			}
			if l.explains(g) {
				return l
			}
			return nil
		}
		for end := stride; tries > 0 && end < n && g.adjacent(end-stride, end); end += stride {
			if next := end + stride; n%next == 0 && (next == n || g.adjacent(0, next)) {
				if l := extend(append([]int{int(next / stride)}, dims...), next); l != nil {
					return l
				}
			}
		}
		return nil
	}
	return extend(nil, 1)
}
