package search

import (
	"cmp"
	"math"
	"slices"

	"commlens/profiler/internal/placement/search/bisect"
)

// descent splits the ranks as the domains split, level by level. Each split
// knows roughly where the ranks outside it are, and leans towards them.
type descent struct {
	*search
	domains *domains
	tries   int       // fresh splits of each domain
	home    []int32   // each rank's domain
	members [][]int32 // each domain's ranks

	task      bisect.Task
	local     []int32 // each rank's vertex in the task
	side, try []uint8
	pull      []int64 // by domain: how much farther it is from side 1 than from side 0
	pulled    []int32 // the task for which pull was computed
	tasks     int32
}

func (s *search) newDescent(d *domains, tries int) *descent {
	n := s.graph.Size()
	return &descent{
		search: s, domains: d, tries: tries, home: make([]int32, n), members: make([][]int32, len(d.list)),
		local: make([]int32, n), side: make([]uint8, n), try: make([]uint8, n),
		pull: make([]int64, len(d.list)), pulled: make([]int32, len(d.list)),
	}
}

// run returns each rank's location.
func (d *descent) run() []int32 {
	d.members[0] = count(len(d.home))
	for level := []int32{0}; ; {
		var next []int32
		order := d.inReach(level)
		for _, parent := range order {
			if halves := d.domains.list[parent].halves; halves[0] == 0 {
				next = append(next, parent)
			} else {
				d.divide(halves[0], halves[1], d.members[parent])
				next = append(next, halves[:]...)
			}
		}
		if len(next) == len(order) {
			return d.place()
		}
		// The first splits of a level knew least about their surroundings.
		for _, parent := range order {
			if halves := d.domains.list[parent].halves; halves[0] != 0 && d.domains.lattice != nil && len(order) > 1 {
				d.redivide(halves[0], halves[1])
			}
		}
		level = slices.DeleteFunc(next, func(domain int32) bool { return len(d.members[domain]) == 0 })
		if d.domains.lattice == nil && len(level) > 2 {
			d.refinePairs()
		}
	}
}

func (d *descent) place() []int32 {
	place := make([]int32, len(d.home))
	for rank, home := range d.home {
		place[rank] = d.domains.list[home].locations[0]
	}
	return place
}

// inReach orders the domains so that each has much traffic with those before it.
func (d *descent) inReach(level []int32) []int32 {
	seen := make([]bool, len(d.members))
	order := make([]int32, 0, len(level))
	weight := make([]int64, len(d.members))
	var found []int32
	for _, root := range level {
		if seen[root] {
			continue
		}
		seen[root], order = true, append(order, root)
		for i := len(order) - 1; i < len(order) && len(order) < len(level); i++ {
			found = found[:0]
			for _, rank := range d.members[order[i]] {
				for _, a := range d.graph.Row(rank) {
					other := d.home[a.To]
					weight[other] += int64(a.Weight)
					if !seen[other] {
						seen[other], found = true, append(found, other)
					}
				}
			}
			slices.SortStableFunc(found, func(a, b int32) int { return cmp.Compare(weight[b], weight[a]) })
			order = append(order, found...)
		}
	}
	return order
}

// prepare sets up the task of sharing some ranks between two domains.
func (d *descent) prepare(a, b int32, ranks []int32) {
	t, n := &d.task, int32(len(ranks))
	d.tasks++
	for v, rank := range ranks {
		d.local[rank], d.home[rank] = int32(v), a
	}
	t.Start, t.Arcs, t.Bias = append(t.Start[:0], 0), t.Arcs[:0], t.Bias[:0]
	t.MinSize, t.MaxSize = max(0, n-d.domains.list[b].slots), min(n, d.domains.list[a].slots)
	t.Across = d.across(a, b)
	// Two locations may differ in what it costs to stay together.
	uneven := int64(0)
	if len(d.domains.list[a].locations)+len(d.domains.list[b].locations) == 2 {
		uneven = (d.domains.within(b) - d.domains.within(a)) / 2
	}
	for _, rank := range ranks {
		bias, row := int64(0), d.graph.Row(rank)
		for _, arc := range row {
			home := d.home[arc.To]
			if home == a {
				t.Arcs = append(t.Arcs, bisect.Arc{To: d.local[arc.To], Weight: arc.Weight})
				bias += int64(arc.Weight) * uneven
				continue
			}
			if d.pulled[home] != d.tasks {
				d.pulled[home], d.pull[home] = d.tasks, d.domains.between(b, home)-d.domains.between(a, home)
				d.splitter.Work += 10
			}
			bias += int64(arc.Weight) * d.pull[home]
		}
		t.Start, t.Bias = append(t.Start, int32(len(t.Arcs))), append(t.Bias, bias)
		d.splitter.Work += 2*int64(len(row)) + 8
	}
	d.side, d.try = d.side[:n], d.try[:n]
}

// across is what it costs to part two ranks.
func (d *descent) across(a, b int32) int64 {
	between := d.domains.between(a, b)
	if cost := between - (d.domains.within(a)+d.domains.within(b))/2; cost > 0 {
		if d.domains.lattice != nil && len(d.domains.list[a].locations) > 1 {
			return max(1, cost*4/5) // the ends of a cut edge will lie nearer than the centres
		}
		return cost
	}
	return max(1, between/4)
}

func (d *descent) assign(a, b int32, ranks []int32) {
	sorted, first, last := make([]int32, len(ranks)), 0, len(ranks)
	for v, rank := range ranks {
		if d.side[v] == 0 {
			sorted[first] = rank
			first++
		} else {
			last--
			sorted[last], d.home[rank] = rank, b
		}
	}
	d.members[a], d.members[b] = sorted[:first:first], sorted[first:]
}

// consider keeps d.try if it costs less than the best so far.
func (d *descent) consider(cost int64, best *int64) {
	if cost < *best {
		*best, d.side, d.try = cost, d.try, d.side
	}
}

// divide shares the ranks of a domain between its halves.
func (d *descent) divide(a, b int32, ranks []int32) {
	d.prepare(a, b, ranks)
	t, best := &d.task, int64(math.MaxInt64)
	for side, fits := range []bool{t.MaxSize == t.Size(), t.MinSize == 0} {
		if fits {
			for v := range d.try {
				d.try[v] = uint8(side)
			}
			d.consider(t.Cost(d.try), &best)
		}
	}
	if best == math.MaxInt64 {
		tries := d.tries
		if d.shape != nil && len(ranks) > 4 {
			d.cutAlongAxes(ranks, &best)
			tries--
		}
		if d.outOfTime() || len(ranks) <= 8 {
			tries = 1
		}
		for range tries {
			d.consider(d.splitter.Split(t, d.try), &best)
		}
	}
	d.assign(a, b, ranks)
}

// cutAlongAxes tries the flat cuts of a recognised grid.
func (d *descent) cutAlongAxes(ranks []int32, best *int64) {
	t, order := &d.task, count(len(ranks))
	for _, position := range d.shape.orders {
		slices.SortFunc(order, func(u, v int32) int { return int(position[ranks[u]] - position[ranks[v]]) })
		d.splitter.Work += 40 * int64(len(ranks))
		for range 2 {
			for i, v := range order {
				d.try[v] = 0
				if int32(i) >= t.MaxSize {
					d.try[v] = 1
				}
			}
			d.consider(t.Cost(d.try), best)
			slices.Reverse(order)
		}
	}
	*best = d.splitter.Refine(t, d.side)
}

// redivide shares the ranks of two domains anew, if that is better.
func (d *descent) redivide(a, b int32) {
	first := len(d.members[a])
	ranks := append(d.members[a][:first:first], d.members[b]...)
	if len(ranks) == 0 || d.outOfTime() {
		return
	}
	d.prepare(a, b, ranks)
	t := &d.task
	for v := range ranks {
		d.side[v], d.try[v] = 0, 1
		if v >= first {
			d.side[v], d.try[v] = 1, 0
		}
	}
	before := t.Cost(d.side)
	best := d.splitter.Refine(t, d.side)
	if t.Cost(d.try) < before {
		d.consider(d.splitter.Refine(t, d.try), &best)
	}
	d.assign(a, b, ranks)
}

// refinePairs redivides each domain with those that it talks to most, where they
// are whole groups of a tree.
func (d *descent) refinePairs() {
	between := quotient(d.graph, d.home, int32(len(d.members)))
	d.splitter.Work += 6 * int64(len(d.graph.Arcs))
	const partners = 3
	var pairs [][2]int32
	for a := range between.Size() {
		row := between.Row(a)
		d.random.Shuffle(len(row), func(i, j int) { row[i], row[j] = row[j], row[i] })
		slices.SortStableFunc(row, func(x, y bisect.Arc) int { return int(y.Weight - x.Weight) })
		for _, arc := range row[:min(len(row), partners)] {
			b := arc.To
			if d.domains.between(a, b) > max(d.domains.within(a), d.domains.within(b)) {
				pairs = append(pairs, [2]int32{min(a, b), max(a, b)})
			}
		}
	}
	slices.SortFunc(pairs, func(x, y [2]int32) int { return slices.Compare(x[:], y[:]) })
	pairs = slices.Compact(pairs)
	d.random.Shuffle(len(pairs), func(i, j int) { pairs[i], pairs[j] = pairs[j], pairs[i] })
	for _, pair := range pairs {
		d.redivide(pair[0], pair[1])
	}
}
