package search

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"commlens/profiler/internal/topology"
	"commlens/tests/placement/placements"
)

// The lattices are tabulated by offset, by pair, and not at all.
func TestLatticeDistancesAreThoseOfRoutes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for _, c := range []struct {
		Lattice
		hosts int
	}{
		{Lattice{[]int{5, 4, 2}, true}, 40},
		{Lattice{[]int{5, 1, 6}, false}, 30},
		{Lattice{[]int{20, 20}, true}, 9},
		{Lattice{slices.Repeat([]int{2}, 16), false}, 5000},
	} {
		network, err := topology.NewGrid(c.Dims, c.Wrap)
		if err != nil {
			t.Fatal(err)
		}
		p := &Problem{Ranks: 1, Network: &routes{Network: network}, Lattice: &c.Lattice}
		for _, node := range random.Perm(network.Hosts)[:c.hosts] {
			p.Hosts = append(p.Hosts, Host{Node: node, Slots: 1})
		}
		m, err := newMachine(p)
		if err != nil {
			t.Fatal(err)
		}
		for range 500 {
			a, b := random.Int32N(int32(c.hosts)), random.Int32N(int32(c.hosts))
			route, _ := p.route(nil, m.locations[a].hosts[0], m.locations[b].hosts[0])
			if int(m.distance(a, b)) != len(route) {
				t.Fatalf("%v: %d from %v to %v, and the route has %d links",
					c.Lattice, m.distance(a, b), m.locations[a].at, m.locations[b].at, len(route))
			}
		}
	}
}

func TestSwitchesThatFormNoTree(t *testing.T) {
	const switches, each = 12, 4
	var b topology.Builder
	for host := range switches * each {
		b.Host(fmt.Sprint("n", host))
	}
	var ring []int
	for i := range switches {
		ring = append(ring, b.Switch(fmt.Sprint("s", i)))
	}
	for i, node := range ring {
		b.Cable(topology.End{Node: node, Port: each + 1}, topology.End{Node: ring[(i+1)%switches], Port: each + 2}, 0)
		for port := range each {
			// The hosts' names say nothing of where they are.
			b.Cable(topology.End{Node: (5*i)%switches + port*switches, Port: 1}, topology.End{Node: node, Port: port + 1}, 0)
		}
	}
	network, err := b.Build()
	if err != nil {
		t.Fatal(err)
	}
	p := shuffled(t, placements.Stencil(true, false, switches, each), placements.Tree(1, switches*each))
	p.Network = &routes{Network: network}
	// Each short ring of ranks shares a switch, and the long ones go round.
	if got, want := solve(t, p).Score.HopBytes, float64(switches*each*(2+3)); got != want {
		t.Errorf("%g hop-bytes, want %g", got, want)
	}
}
