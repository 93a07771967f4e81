package placements

import (
	"fmt"
	"math/rand/v2"
	"slices"
)

// Host is node n<Node> of the network.
type Host struct{ Node, Slots int }

// Machine is a network and an allocation in it.
type Machine struct {
	Title   string
	IsTorus bool
	Dims    []int // of a torus, fastest first; of a tree, each switch's children from the leaves up
	Hosts   []Host
}

func whole(m Machine, slots int) Machine {
	if slots > 1 {
		m.Title += fmt.Sprintf(", %d slots", slots)
	}
	for node := range product(m.Dims) {
		m.Hosts = append(m.Hosts, Host{node, slots})
	}
	return m
}

// Torus has all its hosts allocated.
func Torus(slots int, dims ...int) Machine {
	return whole(Machine{Title: "torus " + times(dims), IsTorus: true, Dims: dims}, slots)
}

// Tree takes each switch's children from the root down, and has all its hosts allocated.
func Tree(slots int, children ...int) Machine {
	m := Machine{Title: "tree " + times(children), Dims: slices.Clone(children)}
	slices.Reverse(m.Dims)
	return whole(m, slots)
}

// Scattered keeps random hosts, each with one of the slot counts, until the ranks just fit.
func (m Machine) Scattered(random *rand.Rand, ranks int, slots ...int) Machine {
	nodes := random.Perm(len(m.Hosts))
	m.Title, m.Hosts = "scattered "+m.Title, nil
	if len(slots) > 1 {
		m.Title += " on average"
	}
	for ; ranks > 0; nodes = nodes[1:] {
		host := Host{nodes[0], min(ranks, slots[random.IntN(len(slots))])}
		m.Hosts, ranks = append(m.Hosts, host), ranks-host.Slots
	}
	slices.SortFunc(m.Hosts, func(a, b Host) int { return a.Node - b.Node })
	return m
}

// Hops counts the links between two nodes.
func (m *Machine) Hops(a, b int) (hops int) {
	for _, size := range m.Dims {
		if offset := (a%size - b%size + size) % size; m.IsTorus {
			hops += min(offset, size-offset)
		} else if a != b {
			hops += 2
		}
		a, b = a/size, b/size
	}
	return hops
}
