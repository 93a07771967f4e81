package search

import "fmt"

// Score measures a placement along the network's own routes.
type Score struct {
	Bytes      float64 // between different ranks
	HopBytes   float64 // bytes times the links that they cross
	OffNode    float64 // bytes between different hosts
	StallBytes float64 // bytes times the sum of Link.Wait along their route
	Worst      WorstLink
}

// WorstLink is the link that takes longest to carry the job's bytes in the
// capacity that other jobs leave it.
type WorstLink struct {
	Link    int // -1 if the job uses none
	Bytes   float64
	Seconds float64
}

// Of returns the figure that an objective makes small.
func (s Score) Of(objective Objective) float64 {
	switch objective {
	case Bandwidth:
		return s.Worst.Seconds
	case Stalls:
		return s.StallBytes
	}
	return s.HopBytes
}

func (s Score) beats(other Score, objective Objective) bool {
	// Sums in another order differ in their last bits.
	const noise = 1e-12
	for _, pair := range [][2]float64{
		{s.Of(objective), other.Of(objective)}, {s.HopBytes, other.HopBytes}, {s.OffNode, other.OffNode},
	} {
		if pair[0] > pair[1] || pair[0] < pair[1]*(1-noise) {
			return pair[0] < pair[1]
		}
	}
	return false
}

// minShare is the part of a saturated link that a newcomer is taken to get.
const minShare = 0.1

// spare returns the bytes per second that the job can expect of each link.
func (p *Problem) spare() []float64 {
	spare, usual := make([]float64, p.Network.Links()), 0.0
	for _, link := range p.Links {
		usual = max(usual, link.Capacity)
	}
	if usual == 0 {
		// Without capacities, the busiest link is taken to be full.
		usual = 1
		for _, link := range p.Links {
			usual = max(usual, link.Load)
		}
	}
	for i := range spare {
		var link Link
		if p.Links != nil {
			link = p.Links[i]
		}
		if link.Capacity <= 0 {
			link.Capacity = usual
		}
		spare[i] = max(link.Capacity-max(link.Load, 0), link.Capacity*minShare)
	}
	return spare
}

// Evaluate scores a placement, which holds each rank's index in Hosts and may
// overfill them.
func Evaluate(p *Problem, placement []int) (Score, error) {
	if err := p.validate(); err != nil {
		return Score{}, err
	}
	if len(placement) != p.Ranks {
		return Score{}, fmt.Errorf("the placement has %d ranks, and the traffic has %d", len(placement), p.Ranks)
	}
	for rank, host := range placement {
		if host < 0 || host >= len(p.Hosts) {
			return Score{}, fmt.Errorf("rank %d is on no host of the allocation", rank)
		}
	}
	s := Score{Worst: WorstLink{Link: -1}}
	var carried []float64
	if p.Network != nil {
		carried = make([]float64, p.Network.Links())
	}
	var route []int32
	for _, f := range p.Flows {
		if f.From != f.To {
			s.Bytes += f.Bytes
		}
		from, to := placement[f.From], placement[f.To]
		if from == to || f.Bytes == 0 {
			continue
		}
		s.OffNode += f.Bytes
		if p.Network == nil {
			s.HopBytes += f.Bytes
			continue
		}
		var err error
		route, err = p.route(route[:0], from, to)
		if err != nil {
			return Score{}, err
		}
		for _, link := range route {
			carried[link] += f.Bytes
		}
	}
	if p.Network != nil {
		s.addLinks(p, carried)
	}
	return s, nil
}

func (s *Score) addLinks(p *Problem, carried []float64) {
	for link, spare := range p.spare() {
		bytes := carried[link]
		s.HopBytes += bytes
		if p.Links != nil {
			s.StallBytes += float64(bytes * p.Links[link].Wait)
		}
		if seconds := bytes / spare; seconds > s.Worst.Seconds {
			s.Worst = WorstLink{link, bytes, seconds}
		}
	}
}
