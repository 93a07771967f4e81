package search

import (
	"math"
	"math/bits"
	"slices"
)

// minEffort is the work that a search for short routes may spend on a small problem.
const minEffort = 32 << 20

// temperatures are those of the rounds. Only a small problem can cool from a great one.
var temperatures = []float64{0.2, 0.3, 0.2, 0.6, 0.3, 1.5}

// incumbent is the best placement so far.
type incumbent struct {
	place []int32
	cost  int64
}

func (s *search) challenge(best *incumbent, place []int32) {
	if cost := s.machine.cost(s.graph, place); cost < best.cost {
		*best = incumbent{place, cost}
	}
	s.splitter.Work += int64(len(s.graph.Arcs))
}

// plan sets the work of the search, which grows with the traffic and with how
// often the hosts can be halved, and returns the tries that each split can afford.
// A small problem may spend some effort besides.
func (s *search) plan(effort int64) (tries int) {
	ranks, arcs, hosts := int64(s.graph.Size()), int64(len(s.graph.Arcs)), int64(0)
	for _, location := range s.machine.locations {
		hosts = min(ranks, hosts+int64(len(location.hosts)))
	}
	halvings := func(n int64) int64 { return int64(bits.Len64(uint64(n - 1))) }
	// Most edges of a dense matrix are cut by the first splits, and burden no later one.
	lasting := min(arcs, 32*ranks)
	usual := halvings(hosts)*(48*lasting+220*ranks) + 3500*hosts + 100*(arcs-lasting)
	s.planned = max(usual, min(effort*512/max(ranks, 512), 200*arcs*ranks+1<<18))
	try := max(1, halvings(min(ranks, int64(len(s.machine.locations))))) * (12*arcs + 36*ranks)
	return int(min(max(usual/2/try, 2), 6))
}

// shortRoutes returns each rank's location. It polishes the best of several starts:
// the present placement, if any, a stencil laid out whole, and recursive splits.
// It starts again while it has work left.
func (s *search) shortRoutes(present []int32, effort int64) []int32 {
	m, tries := s.machine, s.plan(effort)
	s.shape = findStencil(s.graph)
	best, bound := s.bestInitial(present), s.lowerBound()
	for round, start := 0, best; best.cost > bound && (round == 0 || !s.outOfTime()); round++ {
		if round == 2 {
			s.shape = nil // its flat cuts would be the same again
		}
		before := s.splitter.Work
		s.challenge(&start, s.newDescent(newDomains(m, count(len(m.locations)), round), tries).run())
		descent := s.splitter.Work - before
		if locations := m.compact(len(start.place), s.random); locations != nil {
			s.challenge(&start, s.newDescent(newDomains(m, locations, round), tries).run())
		}
		polish := max(descent/3, s.planned-s.splitter.Work)
		if polish > 16*descent {
			polish = 8 * descent
		}
		place := slices.Clone(start.place)
		if start.cost > bound {
			s.polish(place, temperatures[round%len(temperatures)], polish)
		}
		s.challenge(&best, place)
		start.cost = math.MaxInt64
		if s.splitter.Work+2*descent >= s.planned {
			break
		}
	}
	return best.place
}

// bestInitial returns the best of the placements that need no search, if there is any.
func (s *search) bestInitial(present []int32) incumbent {
	m, best := s.machine, incumbent{cost: math.MaxInt64}
	places := [][]int32{present}
	if s.shape != nil && m.lattice != nil {
		places = append(places, s.shape.foldings(m)...)
	} else if s.shape != nil {
		places = append(places, s.shape.tiling(newDomains(m, count(len(m.locations)), 0)))
	}
	for _, place := range places {
		if len(place) > 0 {
			s.challenge(&best, place)
		}
	}
	return best
}

// lowerBound is the cost if every edge were as short as any can be.
func (s *search) lowerBound() (bound int64) {
	m, shortest := s.machine, int32(math.MaxInt32)
	for _, location := range m.locations {
		if location.slots > 1 {
			shortest = min(shortest, location.inner)
		} else {
			shortest = min(shortest, 1)
		}
	}
	for _, a := range s.graph.Arcs {
		bound += int64(a.Weight) * int64(shortest)
	}
	return bound / 2
}

// polish moves the contents of whole locations, and then single ranks.
func (s *search) polish(place []int32, temperature float64, effort int64) {
	if slices.ContainsFunc(s.machine.locations, func(s location) bool { return s.slots > 1 }) {
		s.annealGroups(place, temperature*3/4, effort/10)
		effort -= effort / 10
	}
	// The first run is undone if it was too hot for the time that it had.
	s.newAnnealer(s.graph, place, nil).run(temperature, effort*2/3)
	s.newAnnealer(s.graph, place, nil).run(temperature*0.35, effort/3)
}
