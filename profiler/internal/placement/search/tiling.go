package search

import (
	"maps"
	"math"
	"slices"
)

// tier is a level of a tree: in the order of the domains, its groups begin at
// multiples of some slots, and an edge between two groups has some length.
type tier struct {
	slots    int
	distance int64
}

// tiers returns the levels that the first slots of a tree have, the lowest first.
func (d *domains) tiers(ranks int) []tier {
	order, begins, offset := d.list[0].locations, map[int32]int{}, 0
	for i, s := range order[:len(order)-1] {
		offset += int(d.locations[s].slots)
		if offset < ranks {
			distance := d.distance(s, order[i+1])
			begins[distance] = gcd(begins[distance], offset)
		}
	}
	var tiers []tier
	slots := 0
	for _, distance := range slices.Backward(slices.Sorted(maps.Keys(begins))) {
		slots = gcd(slots, begins[distance])
		tiers = append(tiers, tier{slots, int64(distance - d.locations[order[0]].inner)})
	}
	slices.Reverse(tiers)
	return slices.DeleteFunc(tiers, func(t tier) bool { return t.slots == 1 })
}

func gcd(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

// tiler finds the cheapest way to cut a stencil into the groups of a tree by flat
// cuts alone. Unlike recursive halving, it sees what a cut costs further down.
type tiler struct {
	*stencil
	tiers []tier
	cuts  map[int]flatCut // by the shape of a box
	steps int             // left before it gives up
}

type flatCut struct {
	cost    int64
	dim, at int // at is 0 for a box that needs no cut
}

const impossible = math.MaxInt64 / 4

// cut returns the best first cut of a box, and the cost of all its cuts.
func (t *tiler) cut(box []int) flatCut {
	shape, volume := 0, 1
	for dim, size := range box {
		shape, volume = shape*t.Dims[dim]+size-1, volume*size
	}
	level, _ := slices.BinarySearchFunc(t.tiers, volume, func(t tier, volume int) int { return t.slots - volume })
	best, known := t.cuts[shape]
	if known || level == 0 {
		return best
	}
	tier := t.tiers[level-1]
	best.cost = impossible
	for dim, size := range box {
		area := volume / size
		cost := t.weights[dim] * int64(area*t.Dims[dim]) / int64(len(t.Coordinates)) * tier.distance
		if t.wraps(dim) && size == t.Dims[dim] {
			cost *= 2
		}
		step := tier.slots / gcd(tier.slots, area)
		for at := step; at < size && t.steps > 0; at += step {
			t.steps--
			box[dim] = at
			total := cost + t.cut(box).cost
			box[dim] = size - at
			total += t.cut(box).cost
			if total < best.cost {
				best = flatCut{total, dim, at}
			}
		}
		box[dim] = size
	}
	t.cuts[shape] = best
	return best
}

// arrange orders the ranks of a box as its cuts part them.
func (t *tiler) arrange(ranks []int32, corner, box []int) {
	c := t.cut(box)
	if c.at == 0 {
		return
	}
	first := 0
	for i, rank := range ranks {
		if t.Coordinates[rank][c.dim] < corner[c.dim]+c.at {
			ranks[i], ranks[first] = ranks[first], rank
			first++
		}
	}
	size := box[c.dim]
	box[c.dim] = c.at
	t.arrange(ranks[:first], corner, box)
	box[c.dim], corner[c.dim] = size-c.at, corner[c.dim]+c.at
	t.arrange(ranks[first:], corner, box)
	box[c.dim], corner[c.dim] = size, corner[c.dim]-c.at
}

// tiling returns each rank's location in a tree, or nil if flat cuts do not fit its groups.
func (s *stencil) tiling(d *domains) []int32 {
	ranks, box := count(len(s.Coordinates)), slices.Clone(s.Dims)
	t := tiler{stencil: s, tiers: d.tiers(len(ranks)), cuts: map[int]flatCut{}, steps: 32 * len(ranks)}
	if len(t.tiers) == 0 || t.cut(box).cost >= impossible {
		return nil
	}
	t.arrange(ranks, make([]int, len(box)), box)
	place := make([]int32, len(ranks))
	for _, location := range d.list[0].locations {
		taken := min(len(ranks), int(d.locations[location].slots))
		for _, rank := range ranks[:taken] {
			place[rank] = location
		}
		ranks = ranks[taken:]
	}
	return place
}
