package search

import (
	"cmp"
	"math"
	"slices"
)

// location is a set of slots that route length cannot tell apart: a host, or all
// the hosts of one slot on a switch.
type location struct {
	hosts []int // in Problem.Hosts
	slots int32
	inner int32 // the distance between two of its slots
	class int32 // locations on one switch share it
	at    []int32
}

// machine is the allocation, as the search for short routes sees it.
type machine struct {
	locations []location
	lattice   *Lattice
	// The distance between two locations is table[row[a]+column[b]], or is computed
	// where a table would be too large.
	table       []uint16
	row, column []int32
	compute     func(a, b int32) int32
	near        [][]int32 // filled on demand
}

const maxTableSize = 1 << 24

func (m *machine) distance(a, b int32) int32 {
	if a == b {
		return m.locations[a].inner
	}
	if m.table == nil {
		return m.compute(a, b)
	}
	return int32(m.table[m.row[a]+m.column[b]])
}

// cost returns the sum of weight times distance, over edges.
func (m *machine) cost(g *graph, place []int32) (cost int64) {
	for v, own := range place {
		for _, a := range g.Row(int32(v)) {
			if int(a.To) > v {
				cost += int64(a.Weight) * int64(m.distance(own, place[a.To]))
			}
		}
	}
	return cost
}

func newMachine(p *Problem) (*machine, error) {
	m := &machine{}
	for i, host := range p.Hosts {
		if host.Slots > 0 {
			m.locations = append(m.locations, location{hosts: []int{i}, slots: int32(min(host.Slots, p.Ranks))})
		}
	}
	slices.SortStableFunc(m.locations, func(a, b location) int {
		return cmp.Compare(p.Hosts[a.hosts[0]].Node, p.Hosts[b.hosts[0]].Node)
	})
	switch {
	case p.Network == nil:
		m.joinSingleSlots(1)
		m.tabulate(1, func(_, _ int32) int32 { return 1 })
	case p.Lattice != nil:
		m.onLattice(p)
	default:
		return m, m.onSwitches(p)
	}
	return m, nil
}

func (m *machine) joinSingleSlots(apart int32) {
	joined, kept := map[int32]int{}, m.locations[:0]
	for _, s := range m.locations {
		if at, ok := joined[s.class]; ok && s.slots == 1 {
			kept[at].hosts, kept[at].slots, kept[at].inner = append(kept[at].hosts, s.hosts[0]), kept[at].slots+1, apart
			continue
		}
		if s.slots == 1 {
			joined[s.class] = len(kept)
		}
		kept = append(kept, s)
	}
	m.locations = kept
}

// tabulate takes a symmetric distance between classes.
func (m *machine) tabulate(classes int32, between func(a, b int32) int32) {
	if int64(classes)*int64(classes) > maxTableSize {
		m.compute = func(a, b int32) int32 { return between(m.locations[a].class, m.locations[b].class) }
		return
	}
	m.table = make([]uint16, classes*classes)
	for a := range classes {
		for b := range a + 1 {
			d := uint16(min(between(a, b), math.MaxUint16))
			m.table[a*classes+b], m.table[b*classes+a] = d, d
		}
	}
	for _, s := range m.locations {
		m.row, m.column = append(m.row, s.class*classes), append(m.column, s.class)
	}
}

// onSwitches measures routes there and back, between one host of each switch.
// Switches forward by destination, so the second link towards a fixed host
// tells which switch a host is on.
func (m *machine) onSwitches(p *Problem) error {
	const sameSwitch = 2 * 2
	first := m.locations[0].hosts[0]
	classOf, representatives := map[int32]int32{}, []int{first}
	var route []int32
	var failure error
	for i := 1; i < len(m.locations); i++ {
		s := &m.locations[i]
		route, failure = p.route(route[:0], s.hosts[0], first)
		if failure != nil {
			return failure
		}
		if len(route) <= 2 {
			continue
		}
		if classOf[route[1]] == 0 {
			classOf[route[1]] = int32(len(representatives))
			representatives = append(representatives, s.hosts[0])
		}
		s.class = classOf[route[1]]
	}
	m.joinSingleSlots(sameSwitch)
	m.tabulate(int32(len(representatives)), func(a, b int32) int32 {
		if a == b {
			return sameSwitch
		}
		var there, back error
		route, there = p.route(route[:0], representatives[a], representatives[b])
		route, back = p.route(route, representatives[b], representatives[a])
		failure = cmp.Or(failure, there, back)
		return int32(len(route))
	})
	return failure
}

// hostsOf turns each rank's location into a host.
func (m *machine) hostsOf(place []int32) []int {
	hosts, used := make([]int, len(place)), make([]int, len(m.locations))
	for rank, s := range place {
		list := m.locations[s].hosts
		hosts[rank] = list[used[s]%len(list)]
		used[s]++
	}
	return hosts
}

// locationsOf turns each rank's host into a location.
func (m *machine) locationsOf(p *Problem, hosts []int) []int32 {
	locationOf, place := make([]int32, len(p.Hosts)), make([]int32, len(hosts))
	for i, s := range m.locations {
		for _, host := range s.hosts {
			locationOf[host] = int32(i)
		}
	}
	for rank, host := range hosts {
		place[rank] = locationOf[host]
	}
	return place
}
