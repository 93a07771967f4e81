package placement

import (
	"slices"

	"commlens/profiler/internal/placement/search"
	"commlens/profiler/internal/topology"
)

func (r *Result) addNetwork(p *search.Problem, in Input) error {
	n := in.Network
	if n == nil {
		return nil
	}
	if err := checkConnected(n, p.Hosts); err != nil {
		return err
	}
	p.Network, p.Links = routes{n}, make([]search.Link, len(n.Links))
	if n.Grid != nil {
		p.Lattice = &search.Lattice{Dims: n.Grid.Dims, Wrap: n.Grid.Wrap}
	}
	for i, link := range n.Links {
		p.Links[i].Capacity = link.Speed
	}
	if in.Load != nil {
		return r.addLoad(p, in.Load, n)
	}
	return nil
}

// checkConnected tries the routes between the first host and all the others.
func checkConnected(n *topology.Network, allocated []search.Host) (err error) {
	allocated = slices.DeleteFunc(slices.Clone(allocated), func(h search.Host) bool { return h.Slots == 0 })
	var route []int
	for _, host := range allocated {
		for _, pair := range [2][2]int{{allocated[0].Node, host.Node}, {host.Node, allocated[0].Node}} {
			route, err = n.Route(route[:0], pair[0], pair[1])
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// routes is a network as the search sees it.
type routes struct{ network *topology.Network }

func (r routes) Links() int { return len(r.network.Links) }

func (r routes) AppendRoute(links []int32, from, to int) ([]int32, error) {
	var buffer [64]int
	route, err := r.network.Route(buffer[:0], from, to)
	for _, link := range route {
		links = append(links, int32(link))
	}
	return links, err
}
