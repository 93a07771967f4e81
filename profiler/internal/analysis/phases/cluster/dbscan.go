package cluster

import "slices"

// Noise is the label of a point in no cluster.
const Noise = none

// Parameters are those of DBSCAN: a core point has MinPoints, itself included,
// no further away than Eps.
type Parameters struct {
	Eps       float64
	MinPoints int
}

// Clustering labels points with indices into Clusters, or with Noise.
type Clustering struct {
	Labels   []int32
	Core     []bool
	Clusters []Parameters // that found each
}

// DBSCAN clusters points. A border point goes with its nearest core point, and
// clusters are numbered in the order of their first points.
//
// No point's neighbours are ever listed: whole nodes of the tree are counted
// and joined at once, so dense clusters cost less than sparse ones.
func DBSCAN(points Points, p Parameters) Clustering {
	if points.Len() == 0 {
		return Clustering{}
	}
	t := newTree(points, nil)
	s := t.scan(p, nil)
	c := Clustering{Labels: make([]int32, points.Len()), Core: make([]bool, points.Len())}
	for i, origin := range t.origin {
		c.Labels[origin], c.Core[origin] = s.clusterOf(int32(i)), s.has[i]
	}
	c.number(len(c.Labels), func(int32) Parameters { return p })
	return c
}

// number replaces labels, which are below limit, by their order of appearance.
func (c *Clustering) number(limit int, parameters func(label int32) Parameters) {
	numbers := make([]int32, limit)
	for i, label := range c.Labels {
		if label == Noise {
			continue
		}
		if numbers[label] == 0 {
			c.Clusters = append(c.Clusters, parameters(label))
			numbers[label] = int32(len(c.Clusters))
		}
		c.Labels[i] = numbers[label] - 1
	}
}

// scan is one run of DBSCAN. Its subset is the core points.
type scan struct {
	*subset
	Parameters
	within  float64
	parents []int32 // a disjoint-set forest
	whole   []bool  // by node: its core points are known to be one cluster
}

// scan runs DBSCAN. If candidates is not nil, no other point can be a core point.
func (t *tree) scan(p Parameters, candidates []bool) *scan {
	s := &scan{Parameters: p, within: p.Eps * p.Eps, parents: make([]int32, t.Len()), whole: make([]bool, len(t.nodes))}
	for i := range s.parents {
		s.parents[i] = int32(i)
	}
	core := make([]bool, t.Len())
	t.markCores(0, s, candidates, core)
	s.subset = t.subset(core)
	s.connect(0)
	return s
}

func (t *tree) markCores(n int32, s *scan, candidates, core []bool) {
	at := &t.nodes[n]
	if candidates != nil && !slices.Contains(candidates[at.begin:at.end], true) {
		return
	}
	width := t.box(n).reach(t.box(n))
	dense := width <= s.within && at.weight >= s.MinPoints ||
		width <= 2*s.within && t.count(0, t.box(n), s.within, s.MinPoints) >= s.MinPoints
	if !dense && at.right != 0 {
		t.markCores(n+1, s, candidates, core)
		t.markCores(at.right, s, candidates, core)
		return
	}
	for i := at.begin; i < at.end; i++ {
		core[i] = dense || (candidates == nil || candidates[i]) &&
			t.count(0, t.point(i), s.within, s.MinPoints) >= s.MinPoints
	}
}

func (s *scan) find(i int32) int32 {
	for s.parents[i] != i {
		s.parents[i] = s.parents[s.parents[i]]
		i = s.parents[i]
	}
	return i
}

func (s *scan) join(i, j int32) {
	i, j = s.find(i), s.find(j)
	s.parents[max(i, j)] = min(i, j)
}

// clusterOf returns the core point that stands for a point's cluster, or Noise.
func (s *scan) clusterOf(i int32) int32 {
	if !s.has[i] {
		i = s.nearest(i, s.within)
		if i == none {
			return Noise
		}
	}
	return s.find(i)
}

// connect joins the neighbouring core points within a node.
func (s *scan) connect(n int32) {
	at, first := &s.nodes[n], s.first[n]
	if first == none {
		return
	}
	if at.right != 0 {
		left, right := n+1, at.right
		s.connect(left)
		s.connect(right)
		s.link(left, right)
		isOne := func(child int32) bool {
			return s.first[child] == none || s.whole[child] && s.find(s.first[child]) == s.find(first)
		}
		s.whole[n] = isOne(left) && isOne(right)
		return
	}
	tight := s.box(n).reach(s.box(n)) <= s.within
	if !tight {
		s.linkLeaves(n, n)
	}
	s.whole[n] = true
	for i := at.begin; i < at.end; i++ {
		if s.has[i] && tight {
			s.join(i, first)
		} else if s.has[i] && s.find(i) != s.find(first) {
			s.whole[n] = false
		}
	}
}

// link joins the core points of one node to their neighbours in another.
func (s *scan) link(a, b int32) {
	if s.first[a] == none || s.first[b] == none {
		return
	}
	boxA, boxB, whole := s.box(a), s.box(b), s.whole[a] && s.whole[b]
	switch {
	case whole && s.find(s.first[a]) == s.find(s.first[b]), boxA.gap(boxB) > s.within:
	case whole && boxA.reach(boxB) <= s.within:
		s.join(s.first[a], s.first[b])
	case s.nodes[a].right == 0 && s.nodes[b].right == 0:
		s.linkLeaves(a, b)
	case s.nodes[a].right == 0 || s.nodes[b].right != 0 && boxB.reach(boxB) > boxA.reach(boxA):
		near, far := s.children(b, boxA)
		s.link(a, near)
		s.link(a, far)
	default:
		near, far := s.children(a, boxB)
		s.link(near, b)
		s.link(far, b)
	}
}

func (s *scan) linkLeaves(a, b int32) {
	one, other := &s.nodes[a], &s.nodes[b]
	for i := one.begin; i < min(one.end, one.begin+leafSize); i++ {
		for j := other.begin; s.has[i] && j < min(other.end, other.begin+leafSize); j++ {
			if s.has[j] && distance(s.At(i), s.At(j)) <= s.within {
				s.join(i, j)
			}
		}
	}
}
