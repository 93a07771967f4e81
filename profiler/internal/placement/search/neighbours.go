package search

import (
	"math"
	"slices"
)

// neighbours returns some of the nearest other locations of each location.
func (m *machine) neighbours() [][]int32 {
	if m.near != nil {
		return m.near
	}
	m.near = make([][]int32, len(m.locations))
	if m.lattice != nil {
		m.stepToNeighbours()
	}
	const wanted, window = 6, 1024
	n := int32(len(m.locations))
	for a := range n {
		if m.lattice != nil && len(m.near[a]) >= len(m.lattice.Dims) {
			continue
		}
		// Locations are in the order of their nodes, so near ones are mostly close in the list.
		near, far := m.near[a][:0], int32(math.MaxInt32)
		for step := int32(1); step < min(n, window); step++ {
			b := (a + n + (step+1)/2*(step%2*2-1)) % n
			if d := m.distance(a, b); d < far {
				at := len(near)
				for at > 0 && m.distance(a, near[at-1]) > d {
					at--
				}
				near = slices.Insert(near, at, b)
				if len(near) >= wanted {
					near, far = near[:wanted], m.distance(a, near[wanted-1])
				}
			}
		}
		m.near[a] = near
	}
	return m.near
}

// stepToNeighbours finds the next location in each direction of the lattice, across small gaps.
func (m *machine) stepToNeighbours() {
	const maxGap = 3
	locations := m.locationByNode()
	var at []int32
	for i, s := range m.locations {
		for direction := range 2 * len(s.at) {
			dim, size := direction/2, int32(m.lattice.Dims[direction/2])
			at = append(at[:0], s.at...)
			for range maxGap {
				at[dim] += int32(direction%2*2 - 1)
				if m.lattice.Wrap {
					at[dim] = (at[dim] + size) % size
				} else if at[dim] < 0 || at[dim] >= size {
					break
				}
				if other := locations[m.lattice.node(at)]; other >= 0 {
					if int(other) != i {
						m.near[i] = append(m.near[i], other)
					}
					break
				}
			}
		}
	}
}
