package search

import (
	"testing"

	"commlens/profiler/internal/topology"
	"commlens/profiler/internal/traffic"
	"commlens/tests/placement/placements"
)

type routes struct {
	*topology.Network
	buffer []int
}

func (r *routes) Links() int { return len(r.Network.Links) }

func (r *routes) AppendRoute(links []int32, from, to int) (_ []int32, err error) {
	r.buffer, err = r.Route(r.buffer[:0], from, to)
	for _, link := range r.buffer {
		links = append(links, int32(link))
	}
	return links, err
}

func problemOf(t testing.TB, c placements.Case) *Problem {
	t.Helper()
	p := &Problem{Ranks: c.Ranks}
	for _, e := range c.Edges {
		p.Flows = append(p.Flows, traffic.Flow{From: int32(e.A), To: int32(e.B), Bytes: float64(e.Bytes)})
	}
	for _, host := range c.Hosts {
		p.Hosts = append(p.Hosts, Host{Node: host.Node, Slots: host.Slots})
	}
	var network *topology.Network
	var err error
	if c.IsTorus {
		p.Lattice = &Lattice{c.Dims, true}
		network, err = topology.NewGrid(c.Dims, true)
	} else {
		network, err = topology.NewFatTree(c.Dims, []int{1, 1, 1}[:len(c.Dims)], 0)
	}
	if err != nil {
		t.Fatal(err)
	}
	p.Network = &routes{Network: network}
	return p
}
