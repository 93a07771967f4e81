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

	coordinates []int32   // host by dimension
	links       [][]int32 // port less 1, host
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
		cables += hosts
		if !closed(size) {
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
	if err != nil {
		return nil, err
	}
	n.Grid, grid.links = grid, make([][]int32, 2*len(dims))
	for link, l := range n.Links {
		if grid.links[l.FromPort-1] == nil {
			grid.links[l.FromPort-1] = make([]int32, hosts)
		}
		grid.links[l.FromPort-1][l.From] = int32(link)
	}
	return n, nil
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

// route finds each next host by arithmetic, so that no load waits for another.
func (g *Grid) route(route []int, from, to int) []int {
	target, stride := g.Coordinates(to), 1
	for d, start := range g.Coordinates(from) {
		size, at := g.Dims[d], int(start)
		steps, step, links := g.steps(d, start, target[d]), 1, g.links[2*d]
		if steps < 0 {
			steps, step, links = -steps, -1, g.links[2*d+1]
		}
		origin := from - at*stride
		for range steps {
			route = append(route, int(links[origin+at*stride]))
			at += step
			if at == size || at < 0 {
				at -= step * size
			}
		}
		from, stride = origin+at*stride, stride*size
	}
	return route
}
