// Package cluster is DBSCAN over a k-d tree, and a search for its parameters.
package cluster

import "math"

// Points holds finite coordinates, point after point.
type Points struct {
	Dims   int
	Coords []float64
}

// Len returns the number of points.
func (p Points) Len() int { return len(p.Coords) / p.Dims }

// At returns a point's coordinates.
func (p Points) At(i int32) []float64 { return p.Coords[int(i)*p.Dims:][:p.Dims] }

func (p Points) swap(i, j int32) {
	a, b := p.At(i), p.At(j)
	for d := range a {
		a[d], b[d] = b[d], a[d]
	}
}

// All distances in this package's loops are squared.
func distance(a, b []float64) (sum float64) {
	for d := range a {
		sum += float64((a[d] - b[d]) * (a[d] - b[d])) // not fused, so that every machine agrees
	}
	return sum
}

// box is the bounds of some points.
type box struct{ low, high []float64 }

// gap returns the least distance between points of two boxes.
func (a box) gap(b box) (sum float64) {
	for d := range a.low {
		if x := a.low[d] - b.high[d]; x > 0 {
			sum += float64(x * x)
		} else if x := b.low[d] - a.high[d]; x > 0 {
			sum += float64(x * x)
		}
	}
	return sum
}

// reach returns the greatest distance between points of two boxes.
func (a box) reach(b box) (sum float64) {
	for d := range a.low {
		x := a.high[d] - b.low[d]
		if y := b.high[d] - a.low[d]; y > x {
			x = y
		}
		sum += float64(x * x)
	}
	return sum
}

// leafSize is the most points in a leaf, unless they are all equal.
const leafSize = 16

// node holds the points from begin to end. Its left child follows it.
type node struct {
	begin, end int32
	right      int32 // 0 for a leaf
	weight     int
}

// tree is a k-d tree. It keeps the points in its own order, by which its methods
// name them.
type tree struct {
	Points
	origin  []int32 // each point's index as it was given
	weights []int   // nil if each is 1
	nodes   []node
	boxes   []float64
}

func newTree(points Points, weights []int) *tree {
	t := &tree{Points: Points{points.Dims, append([]float64(nil), points.Coords...)},
		origin: make([]int32, points.Len()), weights: weights}
	for i := range t.origin {
		t.origin[i] = int32(i)
	}
	t.build(0, int32(len(t.origin)))
	return t
}

func (t *tree) weight(i int32) int {
	if t.weights == nil {
		return 1
	}
	return t.weights[t.origin[i]]
}

func (t *tree) box(n int32) box {
	both := t.boxes[int(n)*2*t.Dims:]
	return box{both[:t.Dims], both[t.Dims : 2*t.Dims]}
}

func (t *tree) point(i int32) box { return box{t.At(i), t.At(i)} }

// build splits at the middle of the widest side, which keeps boxes square and
// puts the cuts between clusters.
func (t *tree) build(begin, end int32) int32 {
	n := int32(len(t.nodes))
	t.nodes = append(t.nodes, node{begin: begin, end: end})
	t.boxes = append(append(t.boxes, t.At(begin)...), t.At(begin)...)
	b, widest := t.box(n), 0
	for i := begin; i < end; i++ {
		t.nodes[n].weight += t.weight(i)
		for d, x := range t.At(i) {
			if x < b.low[d] {
				b.low[d] = x
			} else if x > b.high[d] {
				b.high[d] = x
			}
		}
	}
	for d := range t.Dims {
		if b.high[d]-b.low[d] > b.high[widest]-b.low[widest] {
			widest = d
		}
	}
	if end-begin <= leafSize || b.low[widest] == b.high[widest] {
		return n
	}
	cut := min(b.low[widest]/2+b.high[widest]/2, math.Nextafter(b.high[widest], math.Inf(-1)))
	middle := begin
	for i := begin; i < end; i++ {
		if t.Coords[int(i)*t.Dims+widest] <= cut {
			t.swap(i, middle)
			t.origin[i], t.origin[middle] = t.origin[middle], t.origin[i]
			middle++
		}
	}
	t.build(begin, middle)
	right := t.build(middle, end)
	t.nodes[n].right = right
	return n
}

// count returns the weight within a distance of all of a box, or any number
// from enough upwards. A node that is wholly within counts at once.
func (t *tree) count(n int32, from box, within float64, enough int) (sum int) {
	at, b := &t.nodes[n], t.box(n)
	switch {
	case b.gap(from) > within:
	case b.reach(from) <= within:
		return at.weight
	case at.right == 0:
		for i := at.begin; i < at.end; i++ {
			if t.point(i).reach(from) <= within {
				sum += t.weight(i)
			}
		}
	default:
		near, far := t.children(n, from)
		sum = t.count(near, from, within, enough)
		if sum < enough {
			sum += t.count(far, from, within, enough-sum)
		}
	}
	return sum
}

func (t *tree) children(n int32, from box) (near, far int32) {
	near, far = n+1, t.nodes[n].right
	if t.box(far).gap(from) < t.box(near).gap(from) {
		return far, near
	}
	return near, far
}

// subset is some of a tree's points. Of equal points it has all or none.
type subset struct {
	*tree
	has   []bool
	first []int32 // by node: one of its members, or none
}

const none = -1

func (t *tree) subset(has []bool) *subset {
	s := &subset{t, has, make([]int32, len(t.nodes))}
	for n := len(t.nodes) - 1; n >= 0; n-- {
		at := &t.nodes[n]
		if at.right != 0 {
			s.first[n] = max(s.first[n+1], s.first[at.right])
			continue
		}
		s.first[n] = none
		for i := at.begin; i < at.end && s.first[n] == none; i++ {
			if has[i] {
				s.first[n] = i
			}
		}
	}
	return s
}

// nearest returns the member that is closest to a point and within a distance, or none.
func (s *subset) nearest(to int32, within float64) int32 {
	best := int32(none)
	s.approach(0, s.point(to), &best, &within)
	return best
}

func (s *subset) approach(n int32, to box, best *int32, within *float64) {
	at := &s.nodes[n]
	if s.first[n] == none {
		return
	}
	if gap := s.box(n).gap(to); gap > *within || gap == *within && *best != none {
		return
	}
	if at.right != 0 {
		near, far := s.children(n, to)
		s.approach(near, to, best, within)
		s.approach(far, to, best, within)
		return
	}
	for i := at.begin; i < min(at.end, at.begin+leafSize); i++ {
		if d := distance(s.At(i), to.low); s.has[i] && (d < *within || d == *within && *best == none) {
			*best, *within = i, d
		}
	}
}
