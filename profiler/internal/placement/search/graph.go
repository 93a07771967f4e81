package search

import (
	"math"
	"slices"

	"commlens/profiler/internal/placement/search/bisect"
	"commlens/profiler/internal/traffic"
)

// graph is the undirected traffic between ranks, or between groups of them.
type graph = bisect.Graph

// weigher returns a function that scales bytes to whole weights, whose sum fits 31 bits.
func weigher(flows []traffic.Flow) func(bytes float64) int32 {
	heaviest, total := 0.0, 0.0
	for _, f := range flows {
		if f.Crosses() {
			heaviest = max(heaviest, f.Bytes)
		}
	}
	for _, f := range flows {
		if f.Crosses() {
			total += f.Bytes / heaviest
		}
	}
	scale := math.Floor((1 << 30) / total)
	return func(bytes float64) int32 { return max(1, int32(math.Round(bytes/heaviest*scale))) }
}

// directions chooses which of a flow's ends has it in its row.
type directions struct{ sender, receiver bool }

func newGraph(ranks int, flows []traffic.Flow, held directions) *graph {
	weigh := weigher(flows)
	return gather(int32(ranks), func(add func(from, to, weight int32)) {
		for _, f := range flows {
			if f.Crosses() && held.sender {
				add(f.From, f.To, weigh(f.Bytes))
			}
			if f.Crosses() && held.receiver {
				add(f.To, f.From, weigh(f.Bytes))
			}
		}
	})
}

// gather builds a graph from arcs in any order, which it asks for twice.
func gather(n int32, each func(add func(from, to, weight int32))) *graph {
	g := &graph{Start: make([]int32, n+1)}
	each(func(from, _, _ int32) { g.Start[from]++ })
	for v := range n {
		g.Start[v+1] += g.Start[v]
	}
	g.Arcs = make([]bisect.Arc, g.Start[n])
	each(func(from, to, weight int32) {
		g.Start[from]--
		g.Arcs[g.Start[from]] = bisect.Arc{To: to, Weight: weight}
	})
	sums, kept := make([]int32, n), int32(0)
	var peers []int32
	for v := range n {
		peers = peers[:0]
		for _, a := range g.Row(v) {
			if sums[a.To] == 0 {
				peers = append(peers, a.To)
			}
			sums[a.To] += a.Weight
		}
		slices.Sort(peers)
		g.Start[v] = kept
		for _, peer := range peers {
			g.Arcs[kept], sums[peer] = bisect.Arc{To: peer, Weight: sums[peer]}, 0
			kept++
		}
	}
	g.Start[n], g.Arcs = kept, g.Arcs[:kept]
	return g
}

// quotient returns the traffic between groups of vertices.
func quotient(g *graph, group []int32, groups int32) *graph {
	return gather(groups, func(add func(from, to, weight int32)) {
		for v, own := range group {
			for _, a := range g.Row(int32(v)) {
				if other := group[a.To]; other != own {
					add(own, other, a.Weight)
				}
			}
		}
	})
}

func count(n int) []int32 {
	list := make([]int32, n)
	for i := range list {
		list[i] = int32(i)
	}
	return list
}
