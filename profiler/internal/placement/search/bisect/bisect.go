// Package bisect splits a weighted graph in two, with few edges between the
// sides: it coarsens the graph, splits that, and refines on the way back.
// Everything is counted in integers, so that a seed gives one result everywhere.
package bisect

import (
	"math/rand/v2"
	"slices"
)

// Arc is one direction of an edge.
type Arc struct{ To, Weight int32 }

// Graph holds each edge in the rows of both its ends. All edges together weigh less than 2^31.
type Graph struct {
	Start []int32
	Arcs  []Arc
}

// Size returns the number of vertices.
func (g *Graph) Size() int32 { return int32(len(g.Start) - 1) }

// Row returns the arcs that leave a vertex.
func (g *Graph) Row(v int32) []Arc { return g.Arcs[g.Start[v]:g.Start[v+1]] }

// Task is a graph to split. A split costs Across times the weight of the edges
// that it cuts, plus the Bias of each vertex on side 1.
type Task struct {
	Graph
	Bias             []int64
	Across           int64
	MinSize, MaxSize int32 // vertices on side 0
}

// level is the task's graph, or a coarser one.
type level struct {
	Graph
	bias     []int64
	size     []int32
	heaviest int32
	side     []uint8
	parent   []int32 // in the next level
}

// Splitter keeps its memory from one task to the next.
type Splitter struct {
	Random *rand.Rand
	Work   int64 // grows by about one for each arc that is visited

	task   *Task
	levels []*level
	best   []uint8
	refiner
	mate, order, position []int32
}

func resize[T any](list []T, n int32) []T { return slices.Grow(list[:0], int(n))[:n] }

func (s *Splitter) level(depth int) *level {
	if depth == len(s.levels) {
		s.levels = append(s.levels, &level{})
	}
	return s.levels[depth]
}

func (s *Splitter) begin(t *Task) *level {
	l := s.level(0)
	s.task, l.Graph, l.bias, l.heaviest = t, t.Graph, t.Bias, 1
	l.size, l.side = resize(l.size, t.Size()), resize(l.side, t.Size())
	for v := range l.size {
		l.size[v] = 1
	}
	return l
}

// Cost returns the cost of a split.
func (t *Task) Cost(side []uint8) (cost int64) {
	for v := range t.Size() {
		if side[v] == 0 {
			continue
		}
		cost += t.Bias[v]
		for _, a := range t.Row(v) {
			cost += int64(1-side[a.To]) * int64(a.Weight) * t.Across
		}
	}
	return cost
}

// Refine improves a split in place, brings it within the task's limits, and returns its cost.
func (s *Splitter) Refine(t *Task, side []uint8) int64 {
	l := s.begin(t)
	copy(l.side, side)
	cost := s.refine(l).cost
	copy(side, l.side)
	return cost
}

// Split writes a new split to side, and returns its cost.
func (s *Splitter) Split(t *Task, side []uint8) int64 {
	const smallEnough = 32
	depth := 0
	for l := s.begin(t); l.Size() > smallEnough; depth++ {
		next := s.level(depth + 1)
		if !s.coarsen(l, next, max(2, 3*t.Size()/smallEnough)) {
			break
		}
		l = next
	}
	cost := s.grow(s.levels[depth])
	for ; depth > 0; depth-- {
		fine, coarse := s.levels[depth-1], s.levels[depth]
		for v, parent := range fine.parent {
			fine.side[v] = coarse.side[parent]
		}
		cost = s.refine(fine).cost
	}
	copy(side, s.levels[0].side)
	return cost
}

// grow splits the coarsest graph a few times, each by growing one side from a seed.
func (s *Splitter) grow(l *level) int64 {
	var best outcome
	for try := range min(4, 2+s.task.Size()/64) {
		for v := range l.side {
			l.side[v] = uint8(try & 1)
		}
		l.side[s.Random.Int32N(l.Size())] ^= 1
		if got := s.refine(l); try == 0 || got.beats(best) {
			best, s.best = got, append(s.best[:0], l.side...)
		}
	}
	copy(l.side, s.best)
	return best.cost
}
