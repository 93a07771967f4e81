package search

import (
	"math"
	"slices"
)

// apart returns the distance that an offset makes in one dimension.
func (l *Lattice) apart(dim int, offset int32) int32 {
	offset = max(offset, -offset)
	if l.Wrap {
		return min(offset, int32(l.Dims[dim])-offset)
	}
	return offset
}

// onLattice tabulates distances by offset, which takes far less memory than by pair.
func (m *machine) onLattice(p *Problem) {
	l, offsets := p.Lattice, 1
	m.lattice = l
	for _, size := range l.Dims {
		offsets = min(offsets*(2*size-1), maxTableSize+1)
	}
	for i := range m.locations {
		s := &m.locations[i]
		s.class = int32(i)
		node := p.Hosts[s.hosts[0]].Node
		for _, size := range l.Dims {
			s.at, node = append(s.at, int32(node%size)), node/size
		}
	}
	if offsets > maxTableSize || offsets > len(m.locations)*len(m.locations) {
		m.tabulate(int32(len(m.locations)), func(a, b int32) (d int32) {
			for dim, x := range m.locations[a].at {
				d += l.apart(dim, x-m.locations[b].at[dim])
			}
			return d
		})
		return
	}
	m.table = []uint16{0}
	m.row = make([]int32, len(m.locations))
	m.column = make([]int32, len(m.locations))
	for dim, size := range l.Dims {
		inner, stride, last := m.table, int32(len(m.table)), int32(size-1)
		m.table = make([]uint16, 0, stride*(2*last+1))
		for offset := -last; offset <= last; offset++ {
			for _, d := range inner {
				m.table = append(m.table, uint16(min(int32(d)+l.apart(dim, offset), math.MaxUint16)))
			}
		}
		for i, s := range m.locations {
			m.row[i] += s.at[dim] * stride
			m.column[i] += (last - s.at[dim]) * stride
		}
	}
}

// node returns the number of the lattice's node at some coordinates.
func (l *Lattice) node(at []int32) (node int) {
	for dim, x := range slices.Backward(at) {
		node = node*l.Dims[dim] + int(x)
	}
	return node
}

// locationByNode returns the location at each node of the lattice, or -1.
func (m *machine) locationByNode() []int32 {
	nodes := 1
	for _, size := range m.lattice.Dims {
		nodes *= size
	}
	locations := slices.Repeat([]int32{-1}, nodes)
	for i, s := range m.locations {
		locations[m.lattice.node(s.at)] = int32(i)
	}
	return locations
}
