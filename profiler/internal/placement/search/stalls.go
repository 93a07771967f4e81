package search

import "slices"

func (p *Problem) stalls() bool {
	return slices.ContainsFunc(p.Links, func(link Link) bool { return link.Wait > 0 })
}

// stallPrices returns what a byte costs on each link.
func (p *Problem) stallPrices() []float64 {
	sum, stalling := 0.0, 0.0
	for _, link := range p.Links {
		if link.Wait > 0 {
			sum, stalling = sum+link.Wait, stalling+1
		}
	}
	prices := make([]float64, len(p.Links))
	for i, link := range p.Links {
		// A link that does not stall is not free, or routes would grow without bound.
		prices[i] = max(link.Wait, 0)*stalling/sum + 0.01
	}
	return prices
}

// slowed returns the problem with another objective, and with links that offer
// only their spare capacity, for the time in which they do not wait.
func (p *Problem) slowed(objective Objective) *Problem {
	q := *p
	q.Objective, q.Links = objective, make([]Link, len(p.Links))
	for i, spare := range p.spare() {
		wait := p.Links[i].Wait
		q.Links[i] = Link{Capacity: spare * max(1-wait, minShare), Wait: wait}
	}
	return &q
}

// avoidStalls offers the choice, which holds the present placement or none, one that waits less.
//
// A port waits before a full link and not on it, and not yet for the job's own
// bytes, so wait alone would crowd the job onto a few links. The search first
// makes the worst link fast, and then avoids stalls while that link stays so.
func (s *search) avoidStalls(best *choice, short []int) error {
	slack := 1.1
	fast := &choice{problem: best.problem.slowed(Bandwidth)}
	if best.placement != nil {
		if err := fast.offer(best.placement); err != nil {
			return err
		}
	}
	present := fast.score.Worst.Seconds
	if err := fast.offer(short); err != nil {
		return err
	}
	s.clock.stage(0.75)
	if err := s.steer(fast, 0); err != nil {
		return err
	}
	if worst := fast.score.Worst.Seconds; present > 0 && slack*worst > present {
		slack = present / worst
	}
	lowStall := &choice{best.problem.slowed(Stalls), fast.placement, fast.score}
	s.clock.stage(0.95)
	if err := s.steer(lowStall, slack); err != nil {
		return err
	}
	return best.offer(lowStall.placement)
}
