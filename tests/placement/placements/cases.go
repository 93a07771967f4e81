// Package placements holds the seeded benchmark of rank placement: its traffic,
// its machines, a count of hop-bytes of its own, and Scotch as the peer.
package placements

import (
	"fmt"
	"math/rand/v2"
)

// Case is one program on one machine.
type Case struct {
	Name string
	Traffic
	Machine
}

// Cases returns the benchmark set for 4,096 ranks, or a smaller one for 512.
func Cases(seed uint64, small bool) []Case {
	random := rand.New(rand.NewPCG(seed, 0))
	ranks, side, wide := 4096, 16, 64
	if small {
		ranks, side, wide = 512, 8, 32
	}
	programs := []Traffic{
		Stencil(true, false, side, side, side),
		Stencil(false, false, side, side, side),
		Stencil(true, false, wide, ranks/wide),
		Stencil(false, true, 2*side, side, side/2),
		Mesh(random, ranks, 2),
		Mesh(random, ranks, 3),
		PowerLaw(random, ranks),
	}
	machines := []Machine{
		Torus(1, side, side, side),
		Torus(8, side/2, side/2, side/2),
		Torus(1, 3*side/2, side, side).Scattered(random, ranks, 1),
		Torus(4, side, side, side).Scattered(random, ranks, 4),
		Tree(1, side, side, side),
		Tree(16, 4, side/4, ranks/16/side),
		Tree(8, 6, side/2, side*3/2).Scattered(random, ranks, 4, 8, 12),
	}
	var cases []Case
	for _, machine := range machines {
		for _, program := range programs {
			cases = append(cases, NewCase(random, program, machine))
		}
	}
	return cases
}

// NewCase numbers the ranks at random.
func NewCase(random *rand.Rand, t Traffic, m Machine) Case {
	name, edges := random.Perm(t.Ranks), make([]Edge, len(t.Edges))
	for i, e := range t.Edges {
		edges[i] = Edge{name[e.A], name[e.B], e.Bytes}
	}
	t.Edges = edges
	return Case{fmt.Sprint(t.Program, " on ", m.Title), t, m}
}

// HopBytes scores each rank's index in Hosts, and refuses an overfilled host.
func (c *Case) HopBytes(placement []int) (total int64, err error) {
	if len(placement) != c.Ranks {
		return 0, fmt.Errorf("%s: %d of %d ranks are placed", c.Name, len(placement), c.Ranks)
	}
	used := make([]int, len(c.Hosts))
	for _, host := range placement {
		if used[host]++; used[host] > c.Hosts[host].Slots {
			return 0, fmt.Errorf("%s: host n%d is overfilled", c.Name, c.Hosts[host].Node)
		}
	}
	for _, e := range c.Edges {
		total += int64(e.Bytes * c.Hops(c.Hosts[placement[e.A]].Node, c.Hosts[placement[e.B]].Node))
	}
	return total, nil
}
