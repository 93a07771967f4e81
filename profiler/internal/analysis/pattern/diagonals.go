package pattern

import "slices"

// maxNeighbours is that of a full stencil in five dimensions.
const maxNeighbours = 3*3*3*3*3 - 1

// locateAmongDiagonals lays out a stencil whose weights do not give its axes away.
// A side of 2, or a periodic one of 3, makes twins: vertices with the same
// neighbours. Those sides are taken off first, and put back at the end.
func locateAmongDiagonals(g *graph) *layout {
	corner, maxDegree := g.degrees()
	fewest := len(g.row(corner))
	// No side more than halves the neighbours at its ends, and a stencil has triangles.
	if maxDegree > maxNeighbours || maxDegree > fewest*fewest || g.common(corner, g.row(corner)[0].peer) == 0 {
		return nil
	}
	twins := twinsOf(g, corner)
	index, member, classes := slices.Repeat([]int32{-1}, int(g.size())), make([]int, g.size()), int32(0)
	class := make([]int32, g.size())
	for v := range g.size() {
		if member[v] > 0 {
			continue
		}
		index[v], class[v] = classes, classes
		if len(twins) > 0 {
			for i, twin := range twinsOf(g, v) {
				class[twin], member[twin] = classes, i+1
			}
		}
		classes++
	}
	thin := g.induced(index)
	base := byStructure(withoutDiagonals(thin), thin)
	if base == nil {
		return nil
	}
	dims := slices.Clone(base.dims)
	for _, size := range []int{3, 2} {
		for count := len(twins) + 1; count%size == 0; count /= size {
			dims = append(dims, size)
		}
	}
	l := newLayout(g.size(), dims)
	for v, at := range l.at {
		for i := copy(at, base.at[class[v]]); i < len(dims); i++ {
			at[i], member[v] = member[v]%dims[i], member[v]/dims[i]
		}
	}
	if !l.explains(g) {
		return nil
	}
	return l.largestFirst()
}

func twinsOf(g *graph, v int32) (twins []int32) {
	degree := len(g.row(v))
	for _, a := range g.row(v) {
		if len(g.row(a.peer)) == degree && g.common(v, a.peer) == degree-1 {
			twins = append(twins, a.peer)
		}
	}
	return twins
}

// withoutDiagonals drops each arc that two others go round, if the ends of both
// have more alike neighbourhoods than its own ends have.
func withoutDiagonals(g *graph) *graph {
	likeness, mine := make([]float32, len(g.arcs)), make([]int32, g.size())
	for v := range g.size() {
		row := g.row(v)
		for _, a := range row {
			mine[a.peer] = v + 1
		}
		for i, a := range row {
			shared, theirs := 2, g.row(a.peer)
			for _, b := range theirs {
				if mine[b.peer] == v+1 {
					shared++
				}
			}
			likeness[g.start[v]+i] = float32(shared) / float32(len(row)+len(theirs)+2-shared)
		}
	}
	toward, current := make([]float32, g.size()), int32(-1)
	return g.filter(func(v int32, i int) bool {
		if v != current {
			if current >= 0 {
				for _, a := range g.row(current) {
					toward[a.peer] = 0
				}
			}
			for j, a := range g.row(v) {
				toward[a.peer] = likeness[g.start[v]+j]
			}
			current = v
		}
		peer := g.arcs[i].peer
		for j, b := range g.row(peer) {
			if min(toward[b.peer], likeness[g.start[peer]+j]) > likeness[i] {
				return false
			}
		}
		return true
	})
}
