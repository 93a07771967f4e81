package search

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
)

// domain is a set of locations that lie close together, and a node of a binary tree of such sets.
type domain struct {
	locations []int32
	slots     int32    // capped, so that sums do not overflow
	halves    [2]int32 // 0 for a single location
	centre    []int32  // on a lattice, in units of 1/unitsPerHop; -1 where it goes right round
}

// unitsPerHop is the number of units in one hop, for distances between domains.
const unitsPerHop = 16

type domains struct {
	*machine
	list []domain // the root first
}

func (m *machine) slotsIn(locations []int32) int32 {
	total := 0
	for _, s := range locations {
		total += int(m.locations[s].slots)
	}
	return int32(min(total, math.MaxInt32/4))
}

// newDomains halves the locations again and again. Among equally long dimensions of
// a lattice, firstDim chooses which is cut first.
func newDomains(m *machine, locations []int32, firstDim int) *domains {
	d := &domains{machine: m, list: []domain{{locations: slices.Clone(locations)}}}
	for i := 0; i < len(d.list); i++ {
		locations, cut := d.list[i].locations, 0
		d.list[i].slots = m.slotsIn(locations)
		if m.lattice != nil {
			d.list[i].centre, cut = m.cutLattice(locations, firstDim)
		} else if len(locations) > 1 {
			cut = m.cutSwitches(locations)
		}
		if len(locations) > 1 {
			d.list[i].halves = [2]int32{int32(len(d.list)), int32(len(d.list) + 1)}
			d.list = append(d.list, domain{locations: locations[:cut]}, domain{locations: locations[cut:]})
		}
	}
	return d
}

// between estimates the distance from one domain to another, in units of 1/unitsPerHop.
func (d *domains) between(a, b int32) int64 {
	x, y := &d.list[a], &d.list[b]
	sum := int64(0)
	if d.lattice != nil {
		for dim, size := range d.lattice.Dims {
			offset := max(x.centre[dim]-y.centre[dim], y.centre[dim]-x.centre[dim])
			if min(x.centre[dim], y.centre[dim]) < 0 {
				offset = 0
			} else if d.lattice.Wrap {
				offset = min(offset, int32(size)*unitsPerHop-offset)
			}
			sum += int64(offset)
		}
		return sum
	}
	const samples = 4
	across, down := min(len(x.locations), samples), min(len(y.locations), samples)
	for i := range across {
		for j := range down {
			sum += int64(d.distance(x.locations[(2*i+1)*len(x.locations)/(2*across)],
				y.locations[(2*j+1)*len(y.locations)/(2*down)]))
		}
	}
	return sum * unitsPerHop / int64(across*down)
}

// within estimates the distance of two ranks that share a domain.
func (d *domains) within(a int32) int64 {
	x := &d.list[a]
	switch {
	case len(x.locations) == 1:
		return unitsPerHop * int64(d.locations[x.locations[0]].inner)
	case d.lattice != nil:
		return 0
	}
	return d.between(x.halves[0], x.halves[1])
}

// evenCut returns where to cut a list so that the slots are most even, among the places allowed.
func (m *machine) evenCut(locations []int32, allowed func(i int) bool) int {
	total, before := 0, 0
	for _, s := range locations {
		total += int(m.locations[s].slots)
	}
	cut, least := len(locations)/2, math.MaxInt
	for i := 1; i < len(locations); i++ {
		before += int(m.locations[locations[i-1]].slots)
		if off := max(2*before-total, total-2*before); off <= least && allowed(i) {
			cut, least = i, off
		}
	}
	return cut
}

// cutLattice orders the locations along their longest dimension, and cuts between two planes.
func (m *machine) cutLattice(locations []int32, firstDim int) (centre []int32, cut int) {
	dims := m.lattice.Dims
	centre = make([]int32, len(dims))
	var longest, origin int32
	along := 0
	values := make([]int32, len(locations))
	for i := range dims {
		dim := (i + firstDim) % len(dims)
		size := int32(dims[dim])
		for j, s := range locations {
			values[j] = m.locations[s].at[dim]
		}
		slices.Sort(values)
		// On a ring, the locations begin after the widest gap.
		low, gap := values[0], values[0]+size-values[len(values)-1]
		for j := 1; j < len(values) && m.lattice.Wrap; j++ {
			if values[j]-values[j-1] > gap {
				low, gap = values[j], values[j]-values[j-1]
			}
		}
		sum := 0
		for _, x := range values {
			sum += int((x - low + size) % size)
		}
		centre[dim] = (low*unitsPerHop + int32(sum*unitsPerHop/len(values))) % (size * unitsPerHop)
		if m.lattice.Wrap && gap == 1 && size > 1 {
			centre[dim] = -1
		}
		if size-gap > longest {
			longest, along, origin = size-gap, dim, low
		}
	}
	size := int32(dims[along])
	key := func(s int32) int32 { return (m.locations[s].at[along] - origin + size) % size }
	slices.SortFunc(locations, func(a, b int32) int { return cmp.Or(cmp.Compare(key(a), key(b)), cmp.Compare(a, b)) })
	return centre, m.evenCut(locations, func(i int) bool { return key(locations[i-1]) != key(locations[i]) })
}

// cutSwitches keeps whole the clusters that a tree has, the largest first. Where
// the network has none, it cuts halfway between two locations that are far apart.
func (m *machine) cutSwitches(locations []int32) int {
	farthest := func(from int32) int32 {
		return slices.MaxFunc(locations, func(a, b int32) int { return int(m.apart(from, a) - m.apart(from, b)) })
	}
	pole := farthest(locations[0])
	other := farthest(pole)
	clusters := m.clusters(locations, m.apart(pole, other))
	if clusters == nil {
		key := func(s int32) int32 { return m.apart(pole, s) - m.apart(other, s) }
		slices.SortStableFunc(locations, func(a, b int32) int { return int(key(a) - key(b)) })
		return m.evenCut(locations, func(i int) bool {
			return m.locations[locations[i-1]].class != m.locations[locations[i]].class
		})
	}
	slices.SortStableFunc(clusters, func(a, b []int32) int { return int(m.slotsIn(b) - m.slotsIn(a)) })
	begins, end := make([]bool, len(locations)), 0
	for _, cluster := range clusters {
		begins[end] = true
		end += copy(locations[end:], cluster)
	}
	return m.evenCut(locations, func(i int) bool { return begins[i] })
}

// apart is the distance of two locations, and 0 from a location to itself.
func (m *machine) apart(a, b int32) int32 {
	if a == b {
		return 0
	}
	return m.distance(a, b)
}

// clusters joins the locations that chains of short distances connect. It takes the
// longest distance that leaves more than one cluster, and returns nil if that
// would part near locations in a network that also has far ones.
func (m *machine) clusters(locations []int32, diameter int32) [][]int32 {
	// The locations of one switch stay together, unless there is only that switch.
	var groups [][]int32
	index := map[int32]int{}
	for _, s := range locations {
		at, ok := index[m.locations[s].class]
		if !ok {
			at, groups = len(groups), append(groups, nil)
			index[m.locations[s].class] = at
		}
		groups[at] = append(groups[at], s)
	}
	if len(groups) == 1 {
		return slices.Collect(slices.Chunk(groups[0], 1))
	}
	const maxGroups = 4096
	if len(groups) > maxGroups {
		return nil
	}
	// Prim's order: each cluster is a run, which begins with a longest step.
	step, longest := slices.Repeat([]int32{math.MaxInt32}, len(groups)), int32(0)
	for i := 1; i < len(groups); i++ {
		next := i
		for j := i; j < len(groups); j++ {
			step[j] = min(step[j], m.distance(groups[i-1][0], groups[j][0]))
			if step[j] < step[next] {
				next = j
			}
		}
		groups[i], groups[next], step[i], step[next] = groups[next], groups[i], step[next], step[i]
		longest = max(longest, step[i])
	}
	if longest < diameter && slices.Min(step) == longest {
		return nil
	}
	var clusters [][]int32
	for i, group := range groups {
		if step[i] >= longest {
			clusters = append(clusters, nil)
		}
		clusters[len(clusters)-1] = append(clusters[len(clusters)-1], group...)
	}
	return clusters
}

// compact returns locations around some centre that just hold the ranks, or nil if
// the ranks need most locations anyway.
func (m *machine) compact(ranks int, random *rand.Rand) (best []int32) {
	const centres = 12
	locations := count(len(m.locations))
	if int(m.slotsIn(locations)) < ranks+ranks/8 {
		return nil
	}
	least, away := int64(math.MaxInt64), make([]int32, len(locations))
	for range centres {
		centre := random.Int32N(int32(len(locations)))
		for s := range int32(len(locations)) {
			// On a lattice, a round ball has a smaller surface than one of equal hops.
			away[s] = m.apart(centre, s)
			if m.lattice != nil {
				away[s] = 0
				for dim, x := range m.locations[s].at {
					d := min(m.lattice.apart(dim, x-m.locations[centre].at[dim]), 1<<12)
					away[s] += d * d
				}
			}
		}
		slices.SortFunc(locations, func(a, b int32) int {
			return cmp.Or(cmp.Compare(away[a], away[b]),
				cmp.Compare(m.locations[b].slots, m.locations[a].slots), cmp.Compare(a, b))
		})
		taken, spread := 0, int64(0)
		for left := int32(ranks); left > 0; taken++ {
			slots := min(left, m.locations[locations[taken]].slots)
			left, spread = left-slots, spread+int64(slots)*int64(away[locations[taken]])
		}
		if spread < least {
			best, least = slices.Clone(locations[:taken]), spread
		}
	}
	return best
}
