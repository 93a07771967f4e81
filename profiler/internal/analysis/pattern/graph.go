package pattern

import (
	"math"
	"slices"

	"commlens/profiler/internal/traffic"
)

// arc is the traffic with one peer, in both directions together.
type arc struct {
	peer            int32
	messages, bytes float32
}

// graph is undirected. Each row is sorted by peer.
type graph struct {
	start []int
	arcs  []arc
}

func (g *graph) size() int32       { return int32(len(g.start) - 1) }
func (g *graph) row(v int32) []arc { return g.arcs[g.start[v]:g.start[v+1]] }

func newGraph(ranks int, flows []traffic.Cell) *graph {
	ranks = max(ranks, 0)
	counts := func(f traffic.Cell) bool {
		return f.From != f.To && min(f.From, f.To) >= 0 && int(max(f.From, f.To)) < ranks && f.Messages|f.Bytes != 0
	}
	g := &graph{start: make([]int, ranks+1)}
	for _, f := range flows {
		if counts(f) {
			g.start[f.From]++
			g.start[f.To]++
		}
	}
	for v := range ranks {
		g.start[v+1] += g.start[v]
	}
	g.arcs = make([]arc, g.start[ranks])
	for _, f := range flows {
		if counts(f) {
			g.start[f.From]--
			g.start[f.To]--
			g.arcs[g.start[f.From]] = arc{f.To, float32(f.Messages), float32(f.Bytes)}
			g.arcs[g.start[f.To]] = arc{f.From, float32(f.Messages), float32(f.Bytes)}
		}
	}
	g.mergeRows()
	return g
}

// mergeRows sorts each row and sums its arcs to the same peer, in place.
func (g *graph) mergeRows() {
	sums, kept := make([]struct{ messages, bytes float64 }, g.size()), 0
	var peers []int32
	for v := range g.size() {
		peers = peers[:0]
		for _, a := range g.row(v) {
			sum := &sums[a.peer]
			if sum.messages+sum.bytes == 0 {
				peers = append(peers, a.peer)
			}
			sum.messages += float64(a.messages)
			sum.bytes += float64(a.bytes)
		}
		slices.Sort(peers)
		g.start[v] = kept
		for _, peer := range peers {
			sum := &sums[peer]
			g.arcs[kept] = arc{peer, float32(sum.messages), float32(sum.bytes)}
			sum.messages, sum.bytes = 0, 0
			kept++
		}
	}
	g.start[g.size()], g.arcs = kept, g.arcs[:kept]
}

func (g *graph) find(u, v int32) (arc, bool) {
	row := g.row(u)
	if i, ok := slices.BinarySearchFunc(row, v, func(a arc, v int32) int { return int(a.peer - v) }); ok {
		return row[i], true
	}
	return arc{}, false
}

func (g *graph) adjacent(u, v int32) bool {
	_, ok := g.find(u, v)
	return ok
}

// common counts the neighbours that two vertices share.
func (g *graph) common(u, v int32) (count int) {
	for a, b := g.row(u), g.row(v); len(a) > 0 && len(b) > 0; {
		x, y := a[0].peer, b[0].peer
		if x == y {
			count++
		}
		if x <= y {
			a = a[1:]
		}
		if x >= y {
			b = b[1:]
		}
	}
	return count
}

func (g *graph) bytes() (total float64) {
	for _, a := range g.arcs {
		total += float64(a.bytes)
	}
	return total
}

// degrees returns a vertex with the fewest neighbours, and the most that any has.
func (g *graph) degrees() (corner int32, maxDegree int) {
	for v := range g.size() {
		maxDegree = max(maxDegree, len(g.row(v)))
		if len(g.row(v)) < len(g.row(corner)) {
			corner = v
		}
	}
	return corner, maxDegree
}

// breadthFirst lists the vertices that root reaches, with each one's distance.
func (g *graph) breadthFirst(root int32) (order, depth []int32) {
	order, depth = append(make([]int32, 0, g.size()), root), slices.Repeat([]int32{-1}, int(g.size()))
	depth[root] = 0
	for i := 0; i < len(order) && len(order) < len(depth); i++ {
		for _, a := range g.row(order[i]) {
			if depth[a.peer] < 0 {
				depth[a.peer], order = depth[order[i]]+1, append(order, a.peer)
			}
		}
	}
	return order, depth
}

func (g *graph) complete() bool { return len(g.arcs) == int(g.size())*int(g.size()-1) }

func (g *graph) connected() bool {
	order, _ := g.breadthFirst(0)
	return len(order) == int(g.size())
}

// filter keeps some arcs, each given by its vertex and its index in g.arcs.
func (g *graph) filter(keep func(v int32, i int) bool) *graph {
	kept := &graph{start: make([]int, len(g.start))}
	for v := range g.size() {
		for i := g.start[v]; i < g.start[v+1]; i++ {
			if keep(v, i) {
				kept.arcs = append(kept.arcs, g.arcs[i])
			}
		}
		kept.start[v+1] = len(kept.arcs)
	}
	return kept
}

// induced keeps the vertices whose index is not -1. The indices count upwards.
func (g *graph) induced(index []int32) *graph {
	kept := &graph{start: []int{0}}
	for v := range g.size() {
		if index[v] < 0 {
			continue
		}
		for _, a := range g.row(v) {
			a.peer = index[a.peer]
			if a.peer >= 0 {
				kept.arcs = append(kept.arcs, a)
			}
		}
		kept.start = append(kept.start, len(kept.arcs))
	}
	return kept
}

// measure is a way to weigh an arc.
type measure bool

const (
	byVolume   measure = false
	byMessages measure = true
)

// envelope is the bytes that a message counts for besides its payload.
const envelope = 8

func (m measure) of(a arc) float32 {
	if m == byMessages {
		return a.messages
	}
	return a.bytes + envelope*a.messages
}

func (g *graph) atLeast(m measure, least float32) *graph {
	if least == 0 {
		return g
	}
	return g.filter(func(_ int32, i int) bool { return m.of(g.arcs[i]) >= least })
}

// thresholds returns the weights that lie at the top of the widest gaps between
// light and heavy arcs, and cut off at most a share of all weight. The greatest
// comes first, and 0 last.
func (g *graph) thresholds(m measure, share float64) []float32 {
	// A float's leading bits give 8 bins to each doubling.
	const shift, narrowest, maxDegree = 20, 5, 6
	var bins [1 << (31 - shift)]float64
	total := 0.0
	for _, a := range g.arcs {
		weight := m.of(a)
		bins[math.Float32bits(weight)>>shift] += float64(weight)
		total += float64(weight)
	}
	type gap struct{ top, width int }
	var gaps []gap
	below, last := 0.0, 0
	for bin, weight := range bins {
		if weight == 0 {
			continue
		}
		if below > 0 && below <= share*total && bin-last >= narrowest {
			gaps = append(gaps, gap{bin, bin - last})
		}
		below, last = below+weight, bin
	}
	slices.SortStableFunc(gaps, func(a, b gap) int { return b.width - a.width })
	weights := []float32{0}
	for _, gap := range gaps[:min(len(gaps), maxDegree)] {
		weights = append(weights, math.Float32frombits(uint32(gap.top)<<shift))
	}
	slices.Sort(weights)
	slices.Reverse(weights)
	return weights
}
