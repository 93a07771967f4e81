package placement

import (
	"fmt"
	"slices"

	"commlens/profiler/internal/placement/hosts"
	"commlens/profiler/internal/placement/launchfile"
	"commlens/profiler/internal/placement/search"
)

// seating is how each host's cores are shared out.
type seating struct {
	Input
	seats [][]hosts.Seat // by host; nil without a Node
	cpus  []int          // by host, where the run has shown them
}

// divideHosts gives each host of the problem a tree whose leaves are its seats.
func divideHosts(p *search.Problem, in Input) (seating, error) {
	s := seating{Input: in}
	if in.Node == nil {
		s.cpus = make([]int, len(p.Hosts))
		for name, cpus := range in.Job.CPUs {
			if host := in.Allocation.Index(name); host >= 0 {
				s.cpus[host] = cpus
			}
		}
		return s, nil
	}
	s.seats = make([][]hosts.Seat, len(p.Hosts))
	like := map[int]int{} // slots: the first host that has so many
	for i := range p.Hosts {
		host := &p.Hosts[i]
		if other, ok := like[host.Slots]; ok {
			s.seats[i], host.Cores = s.seats[other], p.Hosts[other].Cores
		} else if host.Slots > 0 {
			seats, err := in.Node.Seats(host.Slots, in.CoresPerRank)
			if err != nil {
				return s, fmt.Errorf("%s: %w", host.Name, err)
			}
			if in.InPlace { // the processes are bound already, and taken to be in order
				seats = seats[:host.Slots]
			}
			s.seats[i], like[host.Slots], host.Cores = seats, i, new(treeOf(in.Node, seats, 0))
		}
	}
	return s, nil
}

// treeOf groups seats by what holds them at a depth, and leaves out the levels
// that part nothing.
func treeOf(node *hosts.Node, seats []hosts.Seat, depth int) (tree search.Tree) {
	holder := func(seat hosts.Seat) int {
		if within := node.Cores[seat.First].Within; depth < len(within) {
			return within[depth]
		}
		return -1 - seat.First
	}
	if len(seats) == 1 {
		return tree
	} else if seats[0] == seats[len(seats)-1] { // threads of one core
		return search.Tree{Children: make([]search.Tree, len(seats))}
	}
	for len(seats) > 0 {
		count := slices.IndexFunc(seats, func(seat hosts.Seat) bool { return holder(seat) != holder(seats[0]) })
		if count < 0 {
			count = len(seats)
		}
		tree.Children, seats = append(tree.Children, treeOf(node, seats[:count], depth+1)), seats[count:]
	}
	if len(tree.Children) == 1 {
		return tree.Children[0]
	}
	return tree
}

// places gives each rank its cores: those of its leaf, or else the next on its host.
func (s seating) places(placement, leaves []int) []launchfile.Place {
	places, used := make([]launchfile.Place, len(placement)), make([]int, len(s.Allocation.Hosts))
	for rank, host := range placement {
		at := used[host]
		used[host]++
		if s.Node == nil {
			cores := max(s.CoresPerRank, 1)
			if cpus := s.cpus[host]; cpus >= cores {
				at %= cpus / cores // a launcher refuses a core that is not there
			}
			places[rank] = launchfile.Place{Host: host, Core: at * cores, Cores: cores}
			continue
		}
		if leaves != nil && leaves[rank] >= 0 {
			at = leaves[rank]
		}
		seat := s.seats[host][at]
		places[rank] = launchfile.Place{Host: host, Core: seat.First, Cores: seat.Count, CPUs: s.Node.CPUs(seat)}
	}
	return places
}

// offSocket returns the bytes that stay in a host and go to another socket.
func offSocket(in Input, places []launchfile.Place) (bytes float64) {
	if in.Node == nil {
		return 0
	}
	for _, flow := range in.Job.Flows {
		from, to := &places[flow.From], &places[flow.To]
		if from.Host == to.Host && in.Node.Cores[from.Core].Socket != in.Node.Cores[to.Core].Socket {
			bytes += flow.Bytes
		}
	}
	return bytes
}
