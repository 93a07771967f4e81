package search

import (
	"math"
	"math/bits"
	"slices"
)

// leastEffort is the work that a search for short routes may spend on a small problem.
const leastEffort = 32 << 20

// heats are those of the rounds. Only a small problem can cool from a great one.
var heats = []float64{0.2, 0.3, 0.2, 0.6, 0.3, 1.5}

// champion is the best placement so far.
type champion struct {
	place []int32
	cost  int64
}

func (s *search) challenge(best *champion, place []int32) {
	if cost := s.machine.cost(s.graph, place); cost < best.cost {
		*best = champion{place, cost}
	}
	s.splitter.Work += int64(len(s.graph.Arcs))
}

// plan sets the work of the search, which grows with the traffic and with how
// often the hosts can be halved, and returns the tries that each split can afford.
// A small problem may spend some effort besides.
func (s *search) plan(effort int64) (tries int) {
	ranks, arcs, hosts := int64(s.graph.Size()), int64(len(s.graph.Arcs)), int64(0)
	for _, site := range s.machine.sites {
		hosts = min(ranks, hosts+int64(len(site.hosts)))
	}
	halvings := func(n int64) int64 { return int64(bits.Len64(uint64(n - 1))) }
	// Most edges of a dense matrix are cut by the first splits, and burden no later one.
	lasting := min(arcs, 32*ranks)
	usual := halvings(hosts)*(48*lasting+220*ranks) + 3500*hosts + 100*(arcs-lasting)
	s.planned = max(usual, min(effort*512/max(ranks, 512), 200*arcs*ranks+1<<18))
	try := max(1, halvings(min(ranks, int64(len(s.machine.sites))))) * (12*arcs + 36*ranks)
	return int(min(max(usual/2/try, 2), 6))
}

// shortRoutes returns each rank's site. It polishes the best of several starts:
// the present placement, if any, a stencil laid out whole, and recursive splits.
// It starts again while it has work left.
func (s *search) shortRoutes(present []int32, effort int64) []int32 {
	m, tries := s.machine, s.plan(effort)
	s.shape = findStencil(s.graph)
	best, bound := s.headStart(present), s.lowerBound()
	for round, start := 0, best; best.cost > bound && (round == 0 || !s.outOfTime()); round++ {
		if round == 2 {
			s.shape = nil // its flat cuts would be the same again
		}
		before := s.splitter.Work
		s.challenge(&start, s.newDescent(newDomains(m, count(len(m.sites)), round), tries).run())
		descent := s.splitter.Work - before
		if sites := m.compact(len(start.place), s.random); sites != nil {
			s.challenge(&start, s.newDescent(newDomains(m, sites, round), tries).run())
		}
		polish := max(descent/3, s.planned-s.splitter.Work)
		if polish > 16*descent {
			polish = 8 * descent
		}
		place := slices.Clone(start.place)
		if start.cost > bound {
			s.polish(place, heats[round%len(heats)], polish)
		}
		s.challenge(&best, place)
		if start.cost = math.MaxInt64; s.splitter.Work+2*descent >= s.planned {
			break
		}
	}
	return best.place
}

// headStart returns the best of the placements that need no search, if there is any.
func (s *search) headStart(present []int32) champion {
	m, best := s.machine, champion{cost: math.MaxInt64}
	places := [][]int32{present}
	if s.shape != nil && m.lattice != nil {
		places = append(places, s.shape.foldings(m)...)
	} else if s.shape != nil {
		places = append(places, s.shape.tiling(newDomains(m, count(len(m.sites)), 0)))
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
	for _, site := range m.sites {
		if site.slots > 1 {
			shortest = min(shortest, site.inner)
		} else {
			shortest = min(shortest, 1)
		}
	}
	for _, a := range s.graph.Arcs {
		bound += int64(a.Weight) * int64(shortest)
	}
	return bound / 2
}

// polish moves the contents of whole sites, and then single ranks.
func (s *search) polish(place []int32, heat float64, effort int64) {
	if slices.ContainsFunc(s.machine.sites, func(s site) bool { return s.slots > 1 }) {
		s.annealGroups(place, heat*3/4, effort/10)
		effort -= effort / 10
	}
	// The first run is undone if it was too hot for the time that it had.
	s.newAnnealer(s.graph, place, nil).run(heat, effort*2/3)
	s.newAnnealer(s.graph, place, nil).run(heat*0.35, effort/3)
}
