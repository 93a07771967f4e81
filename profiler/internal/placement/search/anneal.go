package search

import (
	"math/bits"
	"slices"
)

// fastRandom is a fast generator for the inner loops (wyrand).
type fastRandom uint64

func (d *fastRandom) roll() uint64 {
	*d += 0xa0761d6478bd642f
	high, low := bits.Mul64(uint64(*d), uint64(*d)^0xe7037ed1a0b428db)
	return high ^ low
}

// below turns 20 random bits into a number below n.
func below(random uint64, n int) int { return int(random & (1<<20 - 1) * uint64(n) >> 20) }

// tolerance turns random bits into a number that is close to exponential, with mean 1.
func tolerance(random uint64) float64 {
	x := uint32(random) | 1
	zeros := bits.LeadingZeros32(x)
	return 0.7 * (float64(zeros) + float64(^(x<<(zeros+1)))/(1<<32))
}

// annealer swaps the contents of slots, and accepts a loss less often as it cools.
type annealer struct {
	*search
	graph    *graph
	place    []int32
	first    []int32 // each location's first slot
	occupant []int32 // by slot, or -1
	slot     []int32 // by vertex
	// For groups of ranks, each alone on a location: how many slots each needs.
	needs      []int32
	near       [][]int32
	fastRandom fastRandom
}

func (s *search) newAnnealer(g *graph, place, needs []int32) *annealer {
	m := s.machine
	a := &annealer{
		search: s, graph: g, place: place, needs: needs, near: m.neighbours(), fastRandom: fastRandom(s.random.Uint64()),
		first: make([]int32, len(m.locations)+1), slot: make([]int32, len(place)),
	}
	used := make([]int32, len(m.locations))
	for _, location := range place {
		used[location]++
	}
	for i, location := range m.locations {
		// Slots that are far from being needed would only take memory.
		slots := min(location.slots, 2*used[i]+1+int32(4*len(place)/len(m.locations)))
		if needs != nil {
			slots = 1
		}
		a.first[i+1] = a.first[i] + slots
	}
	a.occupant = slices.Repeat([]int32{-1}, int(a.first[len(m.locations)]))
	for v, location := range place {
		used[location]--
		a.slot[v] = a.first[location] + used[location]
		a.occupant[a.slot[v]] = int32(v)
	}
	return a
}

// change returns what it costs to move a vertex alone.
func (a *annealer) change(v, from, to int32) (change int64) {
	m, place := a.machine, a.place
	if m.table == nil {
		for _, arc := range a.graph.Row(v) {
			change += int64(arc.Weight) * int64(m.distance(to, place[arc.To])-m.distance(from, place[arc.To]))
		}
		return change
	}
	before, after, column := m.table[m.row[from]:], m.table[m.row[to]:], m.column
	if m.lattice != nil {
		for _, arc := range a.graph.Row(v) {
			c := column[place[arc.To]]
			change += int64(arc.Weight) * (int64(after[c]) - int64(before[c]))
		}
		return change
	}
	var left, joined int32
	for _, arc := range a.graph.Row(v) {
		location := place[arc.To]
		c := column[location]
		change += int64(arc.Weight) * (int64(after[c]) - int64(before[c]))
		left += arc.Weight & (((location ^ from) - 1) >> 31)
		joined += arc.Weight & (((location ^ to) - 1) >> 31)
	}
	return change + int64(left)*(int64(before[column[from]])-int64(m.locations[from].inner)) -
		int64(joined)*(int64(after[column[to]])-int64(m.locations[to].inner))
}

// target picks a location where a vertex has a peer, or one beside that or beside its own.
func (a *annealer) target(v int32, random uint64) int32 {
	location, beside := a.place[v], true
	if random>>40&15 >= 5 {
		row := a.graph.Row(v)
		location = a.place[row[below(random, len(row))].To]
		beside = random>>61 == 0
		if a.first[location+1]-a.first[location] == 1 {
			beside = !beside
		}
	}
	if near := a.near[location]; beside && len(near) > 0 {
		return near[below(random>>20, len(near))]
	}
	return location
}

// sweep offers each vertex one swap, and returns the work done and the change in cost.
func (a *annealer) sweep(temperature float64) (work, total int64) {
	const maxPartners = 8
	g, place := a.graph, a.place
	for v := range g.Size() {
		degree := g.Start[v+1] - g.Start[v]
		if degree == 0 {
			continue
		}
		work += 6
		from, to := place[v], a.target(v, a.fastRandom.roll())
		if from == to || a.needs != nil && a.needs[v] > a.machine.locations[to].slots {
			continue
		}
		random := a.fastRandom.roll()
		allowed := int64(temperature * tolerance(random))
		work += int64(degree) + 8
		// A good swap has a good half, and is found from that side.
		own := a.change(v, from, to)
		if own > allowed {
			continue
		}
		slots := int(a.first[to+1] - a.first[to])
		offset := below(random>>32, slots)
		for range min(slots, maxPartners) {
			offset++
			if offset == slots {
				offset = 0
			}
			slot := a.first[to] + int32(offset)
			other, change := a.occupant[slot], own
			if other >= 0 {
				theirs := g.Start[other+1] - g.Start[other]
				if theirs > 8*degree+32 || a.needs != nil && a.needs[other] > a.machine.locations[from].slots {
					continue
				}
				place[v] = to
				change += a.change(other, to, from)
				place[v] = from
				work += int64(theirs) + 8
			}
			if change <= allowed {
				a.occupant[a.slot[v]] = other
				if other >= 0 {
					place[other], a.slot[other] = from, a.slot[v]
				}
				place[v], a.slot[v], a.occupant[slot] = to, slot, v
				total += change
				break
			}
		}
	}
	return work + 1, total
}

// scale returns the typical cost of a move for the worse.
func (a *annealer) scale() float64 {
	var losses []int64
	for range 512 {
		v := int32(a.fastRandom.roll() % uint64(a.graph.Size()))
		if len(a.graph.Row(v)) == 0 {
			continue
		}
		if to := a.target(v, a.fastRandom.roll()); to != a.place[v] {
			if change := a.change(v, a.place[v], to); change > 0 {
				losses = append(losses, change)
			}
		}
	}
	if len(losses) == 0 {
		return 0
	}
	slices.Sort(losses)
	return float64(losses[len(losses)/2])
}

// run cools from an initial temperature, which is relative to scale, and never leaves a worse placement.
func (a *annealer) run(initial float64, effort int64) {
	start := slices.Clone(a.place)
	hottest, total := initial*a.scale(), int64(0)
	for done := int64(0); done < effort && !a.outOfTime(); {
		const quench, coldest = 0.05, 0.3
		temperature := 0.0
		if left := 1 - quench - float64(done)/float64(effort); left > 0 {
			temperature = hottest * (left + coldest)
		}
		work, change := a.sweep(temperature)
		done, total = done+work, total+change
		a.splitter.Work += work
	}
	if total > 0 {
		copy(a.place, start)
	}
}

// annealGroups moves the whole contents of locations.
func (s *search) annealGroups(place []int32, temperature float64, effort int64) {
	index, group := slices.Repeat([]int32{-1}, len(s.machine.locations)), make([]int32, len(place))
	var locations, needs []int32
	for rank, location := range place {
		if index[location] < 0 {
			index[location] = int32(len(locations))
			locations = append(locations, location)
			needs = append(needs, 0)
		}
		group[rank] = index[location]
		needs[index[location]]++
	}
	s.newAnnealer(quotient(s.graph, group, int32(len(locations))), locations, needs).run(temperature, effort)
	for rank := range place {
		place[rank] = locations[group[rank]]
	}
}
