package skeleton

import "slices"

// findDelays measures imbalance that moves between ranks, which means would hide. Ranks
// that meet only their neighbours make up for much of it, so it may cost no more than
// the nanoseconds in which the busiest rank did not compute.
func (p *program) findDelays(bursts []*node, idle float64) {
	sum := 0.0
	for _, n := range bursts {
		n.burst.delay = p.delay(n)
		sum += n.burst.delay * float64(n.runs)
	}
	idle = max(idle, 0)
	if sum > idle {
		for _, n := range bursts {
			n.burst.delay *= idle / sum
		}
	}
}

// busiest returns the nanoseconds of the rank that does most of a burst.
func (b *burst) busiest(percents []int64) float64 {
	return b.mean * float64(slices.Max(percents)) / 100
}

// delay returns how much longer the slowest rank of a run took, on average, than
// the busiest rank's mean.
func (p *program) delay(n *node) float64 {
	const minRuns, least = 4, 0.01
	b := &n.burst
	if n.runs < minRuns || b.total <= 0 || b.mean <= 0 {
		return 0
	}
	peak, own := 0.0, 0.0
	for _, ns := range b.peaks {
		peak += float64(ns) / float64(n.runs)
	}
	for _, ns := range b.byRank {
		own += ns
	}
	peak += max(own-b.total, 0) / float64(n.runs*p.ranks) // what it has gathered
	if most := b.busiest(b.percents(p.loads[b.load])); most > 0 && peak-most >= least*most {
		return peak - most
	}
	return 0
}

// fitUneven causes the delays of a body that the skeleton runs so many times.
func (p *program) fitUneven(body []*node, runs int) {
	for _, n := range body {
		if b := &n.burst; b.delay > 0 && p.ranks > 1 {
			b.uneven = b.share(b.percents(p.loads[b.load]), runs)
		}
		p.fitUneven(n.body, runs*n.kept)
	}
}

// share returns how much of the work must go to one rank in turn to cause the delay.
//
// Unequal loads need more than equal ones, and the time of a run then depends on whose
// turn it is. That is allowed only as far as there are runs for it to average out.
func (b *burst) share(percents []int64, runs int) float64 {
	const minTimes, maxTimes, halvings = 2, 12, 20
	ranks, most := float64(len(percents)), b.busiest(percents)
	caused := func(share float64) (slowest float64) {
		for _, percent := range percents {
			slowest += max(most*(1-share), b.mean*float64(percent)/100*(1-share+share*ranks)) / ranks
		}
		return slowest - most
	}
	ifEqual := b.delay / most / (ranks - 1)
	low, high := 0.0, min(ifEqual*min(max(float64(runs)/ranks, minTimes), maxTimes), 1)
	if caused(high) < b.delay/2 {
		return 0
	}
	for range halvings {
		if share := (low + high) / 2; caused(share) < b.delay {
			low = share
		} else {
			high = share
		}
	}
	return low
}
