package cluster

import (
	"math"
	"slices"
)

// Search bounds the parameters that Find tries.
type Search struct {
	// Resolution is the least eps: clusters closer than this are never told apart.
	Resolution float64
	// MinPoints is the least of those.
	MinPoints int
	// Rare admits clusters of fewer points, if they are tight and far from the rest.
	Rare bool
}

// A ladder of densities starts at an eps of Resolution × √2^coarseRungs. Each
// rung divides eps by √2, or, from Resolution on, raises MinPoints to the same
// effect.
const (
	coarseRungs = 10
	// A cluster is distinct if half its points are still core points this many rungs
	// after the last on which it was joined to its neighbour.
	distinctRungs = 3
	// It extends to the density of this many rungs before they cease to be.
	extentRungs = 5
)

// ladder holds the runs of DBSCAN on one tree. A rung's clusters lie within
// those of the rung before.
type ladder struct {
	*tree
	rungs []*scan
	depth []int // by point: the last rung on which it is a core point, or -1
}

// candidate is a cluster on one rung.
type candidate struct {
	rung    int
	members []int32 // its core points
	median  int     // of their depths
}

// Find clusters points with DBSCAN, choosing eps and MinPoints for each cluster.
// It runs a ladder of densities, and keeps the clusters that a clear valley
// parts from their neighbours, whatever their own density.
//
// Points are first rounded to a third of the resolution, so that time is linear
// in their number.
func Find(points Points, search Search) Clustering {
	if points.Len() == 0 {
		return Clustering{}
	}
	cells, weights, cellOf := snap(points, search.Resolution/3)
	l := newLadder(newTree(cells, weights), search)
	all := make([]int32, l.Len())
	for i := range all {
		all[i] = int32(i)
	}
	var chosen []candidate
	for _, top := range l.split(all, 0) {
		chosen = append(chosen, l.choose(top)...)
	}
	labels, core, found := l.extend(chosen)
	if search.Rare {
		found = l.addRare(labels, core, found, search)
	}

	position := make([]int32, l.Len())
	for i, origin := range l.origin {
		position[origin] = int32(i)
	}
	c := Clustering{Labels: cellOf, Core: make([]bool, len(cellOf))}
	for i, cell := range cellOf {
		c.Labels[i], c.Core[i] = labels[position[cell]], core[position[cell]]
	}
	c.number(len(found), func(label int32) Parameters { return found[label] })
	return c
}

// snap replaces the points in each cell of a grid by their mean.
func snap(points Points, side float64) (cells Points, weights []int, cellOf []int32) {
	cells.Dims, cellOf = points.Dims, make([]int32, points.Len())
	// The cell is found one dimension at a time, each step naming a prefix.
	type step struct{ prefix, slot int32 }
	steps := make([]map[step]int32, points.Dims)
	for d := range steps {
		steps[d] = map[step]int32{}
	}
	for i := range cellOf {
		var cell int32
		for d, x := range points.At(int32(i)) {
			key := step{cell, int32(math.Floor(x / side))}
			var known bool
			cell, known = steps[d][key]
			if !known {
				cell = int32(len(steps[d]))
				steps[d][key] = cell
			}
		}
		if int(cell) == len(weights) {
			weights, cells.Coords = append(weights, 0), append(cells.Coords, make([]float64, points.Dims)...)
		}
		cellOf[i] = cell
		weights[cell]++
		for d, x := range points.At(int32(i)) {
			cells.At(cell)[d] += x
		}
	}
	for i := range cells.Coords {
		cells.Coords[i] /= float64(weights[i/cells.Dims])
	}
	return cells, weights, cellOf
}

func newLadder(t *tree, search Search) *ladder {
	l := &ladder{tree: t, depth: slices.Repeat([]int{-1}, t.Len())}
	var cores []bool
	for rung := 0; ; rung++ {
		p := Parameters{search.Resolution * math.Exp2(float64(max(coarseRungs-rung, 0))/2), search.MinPoints}
		p.MinPoints = int(math.Ceil(float64(p.MinPoints) * math.Exp2(float64(max(rung-coarseRungs, 0)*min(t.Dims, 2))/2)))
		s := t.scan(p, cores)
		if s.first[0] == none {
			return l
		}
		l.rungs, cores = append(l.rungs, s), s.has
		for i, core := range cores {
			if core {
				l.depth[i] = rung
			}
		}
	}
}

// split returns the clusters that some points form on a rung.
func (l *ladder) split(points []int32, rung int) []candidate {
	var parts []candidate
	index := map[int32]int{}
	for _, i := range points {
		if l.depth[i] < rung {
			continue
		}
		root := l.rungs[rung].find(i)
		at, known := index[root]
		if !known {
			at, index[root], parts = len(parts), len(parts), append(parts, candidate{rung: rung})
		}
		parts[at].members = append(parts[at].members, i)
	}
	for at := range parts {
		byDepth, total := make([]int, len(l.rungs)), 0
		for _, i := range parts[at].members {
			byDepth[l.depth[i]] += l.weight(i)
			total += l.weight(i)
		}
		for below := byDepth[0]; 2*below < total; below += byDepth[parts[at].median] {
			parts[at].median++
		}
	}
	return parts
}

// choose returns the distinct clusters within a candidate, or else the candidate
// alone, at a density that suits it.
func (l *ladder) choose(c candidate) []candidate {
	var distinct [][]candidate
	for _, part := range l.split(c.members, c.rung+1) {
		if within := l.choose(part); len(within) > 1 || within[0].median-c.rung >= distinctRungs+l.doubt(part) {
			distinct = append(distinct, within)
		}
	}
	if len(distinct) > 1 || len(distinct) == 1 && (len(distinct[0]) > 1 || c.rung < widestRung(distinct[0][0])) {
		return slices.Concat(distinct...)
	}
	return []candidate{c}
}

// doubt is the extra rungs that a candidate needs where it could be chance: if it
// is small, or on a line, which one thin spot cuts in two.
func (l *ladder) doubt(c candidate) int {
	weight := 0
	for _, i := range c.members {
		weight += l.weight(i)
	}
	if l.Dims == 1 || weight < 2*l.rungs[c.rung].MinPoints {
		return 1
	}
	return 0
}

// widestRung is the lowest density that still belongs to a cluster. However
// tight, it takes in what is within twice the resolution.
func widestRung(c candidate) int { return max(min(c.median-extentRungs, coarseRungs-2), 0) }

// extend labels the chosen clusters' core points. Another point goes with the
// nearest of those, if DBSCAN joins the two on that cluster's widest rung.
func (l *ladder) extend(chosen []candidate) (labels []int32, core []bool, found []Parameters) {
	labels, core = slices.Repeat([]int32{Noise}, l.Len()), make([]bool, l.Len())
	for label, c := range chosen {
		found = append(found, l.rungs[c.rung].Parameters)
		for _, i := range c.members {
			labels[i], core[i] = int32(label), true
		}
	}
	seeds := l.subset(core)
	for i := range int32(l.Len()) {
		if core[i] || len(chosen) == 0 {
			continue
		}
		seed := seeds.nearest(i, math.Inf(1))
		c := chosen[labels[seed]]
		if s := l.rungs[min(c.rung, widestRung(c))]; s.clusterOf(i) == s.find(seed) {
			labels[i] = labels[seed]
		}
	}
	return labels, core, found
}

// addRare makes clusters of tight knots that lie far from all other points, and
// have too few for MinPoints.
func (l *ladder) addRare(labels []int32, core []bool, found []Parameters, search Search) []Parameters {
	const fewest, clearance, width = 2, 8, 2
	s := l.scan(Parameters{clearance * search.Resolution, fewest}, nil)
	spoilt := make([]bool, l.Len())
	for i := range int32(l.Len()) {
		if root := s.find(i); labels[i] != Noise || math.Sqrt(distance(l.At(i), l.At(root))) > width*search.Resolution {
			spoilt[root] = true
		}
	}
	for i := range int32(l.Len()) { // a root precedes the rest of its cluster
		if root := s.find(i); s.has[i] && !spoilt[root] {
			if root == i {
				labels[i], found = int32(len(found)), append(found, s.Parameters)
			}
			labels[i], core[i] = labels[root], true
		}
	}
	return found
}
