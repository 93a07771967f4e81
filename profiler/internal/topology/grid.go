package topology

import (
	"fmt"
	"slices"
	"strconv"
)

// Grid is the shape of a torus or a mesh. Its hosts forward for each other, and
// host i is named "ni", with the first dimension running fastest. In dimension
// d, port 2d+1 leads up and port 2d+2 down.
type Grid struct {
	Dims []int
	Wrap bool // a torus

	coordinates []int32 // host by dimension
}

const maxDimensions = 20

// NewGrid returns a torus, or without wrap a mesh.
func NewGrid(dims []int, wrap bool) (*Network, error) {
	if len(dims) == 0 || len(dims) > maxDimensions {
		return nil, fmt.Errorf("a torus or mesh has 1 to %d dimensions, not %d", maxDimensions, len(dims))
	}
	hosts, cables := 1, 0
	for _, size := range dims {
		if size < 1 {
			return nil, fmt.Errorf("a dimension has size %d; the least is 1", size)
		}
		if size > MaxNodes/hosts {
			return nil, errTooLarge
		}
		hosts *= size
	}
	closed := func(size int) bool { return wrap && size > 2 }
	for _, size := range dims {
		if cables += hosts; !closed(size) {
			cables -= hosts / size
		}
	}
	if 2*cables > MaxLinks {
		return nil, errTooLarge
	}
	grid := &Grid{Dims: slices.Clone(dims), Wrap: wrap, coordinates: make([]int32, 0, hosts*len(dims))}
	var b Builder
	for host := range hosts {
		b.Host("n" + strconv.Itoa(host))
		stride := 1
		for d, size := range dims {
			at := host / stride % size
			grid.coordinates = append(grid.coordinates, int32(at))
			if at+1 < size || closed(size) {
				b.Cable(End{Node: host, Port: 2*d + 1}, End{Node: host + ((at+1)%size-at)*stride, Port: 2*d + 2}, 0)
			}
			stride *= size
		}
	}
	n, err := b.Build()
	if err == nil {
		n.Grid = grid
	}
	return n, err
}

// Coordinates returns a host's place in each dimension. Do not change them.
func (g *Grid) Coordinates(host int) []int32 {
	return g.coordinates[host*len(g.Dims):][:len(g.Dims):len(g.Dims)]
}

// steps returns the signed length of the way from one coordinate to another.
// Halfway round a ring, it goes up.
func (g *Grid) steps(d int, from, to int32) int {
	size, steps := g.Dims[d], int(to-from)
	switch {
	case !g.Wrap || size <= 2:
	case 2*steps > size:
		steps -= size
	case 2*steps <= -size:
		steps += size
	}
	return steps
}

func (g *Grid) hops(from, to int) (hops int) {
	target := g.Coordinates(to)
	for d, at := range g.Coordinates(from) {
		steps := g.steps(d, at, target[d])
		hops += max(steps, -steps)
	}
	return hops
}

func (n *Network) gridRoute(route []int, from, to int) []int {
	target := n.Grid.Coordinates(to)
	for d, at := range n.Grid.Coordinates(from) {
		steps, port := n.Grid.steps(d, at, target[d]), 2*d+1
		if steps < 0 {
			steps, port = -steps, port+1
		}
		for range steps {
			link := int(n.byPort[from][port])
			route, from = append(route, link), n.Links[link].To
		}
	}
	return route
}
