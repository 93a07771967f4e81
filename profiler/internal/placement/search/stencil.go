package search

import (
	"cmp"
	"slices"

	"commlens/profiler/internal/analysis/pattern"
	"commlens/profiler/internal/traffic"
)

// stencil is a grid or torus that was recognised in the traffic.
type stencil struct {
	pattern.Shape
	orders  [][]int32 // by dimension: each rank's position, with that dimension slowest
	weights []int64   // by dimension: the mean weight between two neighbouring planes
}

// findStencil returns nil unless every rank has coordinates.
func findStencil(g *graph) *stencil {
	var flows []traffic.Cell
	for v := range g.Size() {
		for _, a := range g.Row(v) {
			if a.To > v {
				flows = append(flows, traffic.Cell{From: v, To: a.To, Counts: traffic.Counts{Bytes: uint64(a.Weight)}})
			}
		}
	}
	s := &stencil{Shape: pattern.Find(int(g.Size()), flows)}
	if len(s.Dims) == 0 || s.IdleRanks > 0 {
		return nil
	}
	for first, size := range s.Dims {
		order, weight := make([]int32, g.Size()), int64(0)
		for rank, at := range s.Coordinates {
			for i := range at {
				dim := (first + i) % len(at)
				order[rank] = order[rank]*int32(s.Dims[dim]) + int32(at[dim])
			}
		}
		for _, f := range flows {
			if s.Coordinates[f.From][first] != s.Coordinates[f.To][first] {
				weight += int64(f.Bytes)
			}
		}
		if !s.wraps(first) {
			size--
		}
		s.orders, s.weights = append(s.orders, order), append(s.weights, weight/int64(size))
	}
	return s
}

func (s *stencil) wraps(dim int) bool { return s.Periodic[dim] && s.Dims[dim] > 2 }

// digit is a factor of one of the stencil's dimensions, laid along one of the
// lattice's, or inside the hosts.
type digit struct {
	from, along   int
	size          int32
	period        int32 // the product of the faster digits of the same dimension
	stride        int32 // in the lattice
	weightPerStep int64
}

const insideHosts = -1

// value counts up and down in turn, so that a step changes only one digit, by 1.
func (d *digit) value(x int32) int32 {
	x /= d.period
	if x/d.size%2 == 1 {
		return d.size - 1 - x%d.size
	}
	return x % d.size
}

// folding lays a stencil on a lattice. Its digits are by dimension of the stencil, fastest first.
type folding struct {
	digits []digit
	cost   int64
}

// foldSearch tries the ways to fold a stencil into a box of hosts.
type foldSearch struct {
	*stencil
	lattice   *Lattice
	digits    []digit
	remaining []int32 // what each dimension of the lattice can still be multiplied by
	slots     int32
	tries     int
	unbent    bool // each dimension lies along only one of the lattice's
	best      []folding
}

// fold deals out what is left of one dimension, then the next dimensions.
func (f *foldSearch) fold(dim int, period int32, used uint64) {
	if dim == len(f.Dims) {
		f.tries--
		f.judge()
		return
	}
	left := int32(f.Dims[dim]) / period
	if left == 1 {
		f.fold(dim+1, 1, 0)
		return
	}
	for along := insideHosts; along < len(f.remaining); along++ {
		remaining := &f.slots
		if along != insideHosts {
			remaining = &f.remaining[along]
		}
		if along == insideHosts && period > 1 || used>>(along+1)&1 == 1 {
			continue
		}
		for size, before := min(left, *remaining), *remaining; size > 1 && f.tries > 0; size-- {
			if left%size != 0 || f.unbent && along != insideHosts && size != left {
				continue
			}
			f.tries--
			*remaining = before / size
			f.digits = append(f.digits, digit{from: dim, along: along, size: size, period: period})
			f.fold(dim, period*size, used|1<<(along+1))
			*remaining, f.digits = before, f.digits[:len(f.digits)-1]
		}
	}
}

// judge gives the busiest digits the shortest strides, and keeps the folding if it is among the best.
func (f *foldSearch) judge() {
	const kept = 4
	digits := slices.Clone(f.digits)
	for i := range digits {
		d := &digits[i]
		size := int32(f.Dims[d.from])
		steps := size / (d.period * d.size) * (d.size - 1)
		d.weightPerStep = f.weights[d.from] * int64(steps) / int64(d.size-1)
	}
	slices.SortStableFunc(digits, func(a, b digit) int { return cmp.Compare(b.weightPerStep, a.weightPerStep) })
	strides, cost := slices.Repeat([]int32{1}, len(f.remaining)), int64(0)
	for i := range digits {
		d := &digits[i]
		if d.along == insideHosts {
			continue
		}
		d.stride, strides[d.along] = strides[d.along], strides[d.along]*d.size
		cost += d.weightPerStep * int64(d.size-1) * int64(f.lattice.apart(d.along, d.stride))
		if size := f.Dims[d.from]; f.wraps(d.from) {
			cost += f.weights[d.from] * int64(f.lattice.apart(d.along, d.stride*d.value(int32(size-1))))
		}
	}
	at, known := slices.BinarySearchFunc(f.best, cost,
		func(f folding, cost int64) int { return cmp.Compare(f.cost, cost) })
	if !known && at < kept {
		f.best = slices.Insert(f.best, at, folding{digits, cost})[:min(len(f.best)+1, kept)]
	}
}

// foldings returns placements that keep the stencil's lines straight. They begin
// at the first location, and need all the hosts of a box from there.
func (s *stencil) foldings(m *machine) (places [][]int32) {
	f := foldSearch{stencil: s, lattice: m.lattice, slots: m.locations[0].slots}
	locations, origin := m.locationByNode(), m.locations[0].at
	for dim, size := range m.lattice.Dims {
		at, length := slices.Clone(origin), int32(0)
		for ; int(at[dim]) < size && locations[m.lattice.node(at)] >= 0; at[dim]++ {
			length++
		}
		f.remaining = append(f.remaining, length)
	}
	// A large stencil has more foldings than can be tried, so the plain ones go first.
	for _, f.unbent = range []bool{true, false} {
		f.tries = 20_000
		f.fold(0, 1, 0)
	}
	for _, folding := range f.best {
		for _, mirrored := range []bool{false, true} {
			if place := s.lay(m, locations, folding.digits, mirrored); place != nil {
				places = append(places, place)
			}
		}
	}
	return places
}

// lay returns each rank's location, or nil if a host is missing or too small. Where
// digits share a dimension, mirrored turns every other run round, which is
// shorter across the seam of a ring.
func (s *stencil) lay(m *machine, locations []int32, digits []digit, mirrored bool) []int32 {
	place, used := make([]int32, len(s.Coordinates)), make([]int32, len(m.locations))
	at := make([]int32, len(m.lattice.Dims))
	for rank, point := range s.Coordinates {
		clear(at)
		for _, d := range digits {
			if d.along == insideHosts {
				continue
			}
			value := d.value(int32(point[d.from]))
			if mirrored && value%2 == 1 {
				at[d.along] = d.stride - 1 - at[d.along]
			}
			at[d.along] += value * d.stride
		}
		for dim, x := range m.locations[0].at {
			at[dim] += x
		}
		location := locations[m.lattice.node(at)]
		if location < 0 || used[location] == m.locations[location].slots {
			return nil
		}
		place[rank] = location
		used[location]++
	}
	return place
}
