package search

import (
	"slices"

	"commlens/profiler/internal/placement/search/bisect"
)

// treeNetwork is the inside of a host as a network. Link 2i leads up from node i, and 2i+1 down to it.
type treeNetwork struct {
	parent, depth []int
	cores         []int
}

func (t *treeNetwork) add(tree *Tree, parent, depth int) {
	for len(tree.Children) == 1 { // a level that parts nothing adds no distance
		tree = &tree.Children[0]
	}
	node := len(t.parent)
	t.parent, t.depth = append(t.parent, parent), append(t.depth, depth)
	if len(tree.Children) == 0 {
		t.cores = append(t.cores, node)
	}
	for i := range tree.Children {
		t.add(&tree.Children[i], node, depth+1)
	}
}

func (t *treeNetwork) Links() int { return 2 * len(t.parent) }

func (t *treeNetwork) AppendRoute(links []int32, from, to int) ([]int32, error) {
	var down []int32
	for from != to {
		if t.depth[from] >= t.depth[to] {
			links, from = append(links, int32(2*from)), t.parent[from]
		} else {
			down, to = append(down, int32(2*to+1)), t.parent[to]
		}
	}
	slices.Reverse(down)
	return append(links, down...), nil
}

// coreMachine has a slot on each core, or shares more ranks evenly among them.
func coreMachine(tree *Tree, ranks int) (*machine, error) {
	network := &treeNetwork{}
	network.add(tree, -1, 0)
	p, slots := &Problem{Ranks: ranks, Network: network}, max(ranks, len(network.cores))
	for i, node := range network.cores {
		p.Hosts = append(p.Hosts, Host{Node: node, Slots: (slots + len(network.cores) - 1 - i) / len(network.cores)})
	}
	return newMachine(p)
}

// pickCores places each host's ranks in its tree, by their traffic with each other.
func (s *search) pickCores(p *Problem, placement []int) ([]int, error) {
	cores, local := slices.Repeat([]int{-1}, p.Ranks), make([]int32, p.Ranks)
	members := make([][]int32, len(p.Hosts))
	for rank, host := range placement {
		local[rank], members[host] = int32(len(members[host])), append(members[host], int32(rank))
	}
	type kind struct {
		tree  *Tree
		ranks int
	}
	machines := map[kind]*machine{}
	for host, ranks := range members {
		k := kind{p.Hosts[host].Cores, len(ranks)}
		if k.tree == nil || k.ranks == 0 {
			continue
		}
		if machines[k] == nil {
			var err error
			machines[k], err = coreMachine(k.tree, k.ranks)
			if err != nil {
				return nil, err
			}
		}
		inside := &graph{Start: []int32{0}}
		for _, rank := range ranks {
			for _, a := range s.graph.Row(rank) {
				if placement[a.To] == host {
					inside.Arcs = append(inside.Arcs, bisect.Arc{To: local[a.To], Weight: a.Weight})
				}
			}
			inside.Start = append(inside.Start, int32(len(inside.Arcs)))
		}
		quiet := &clock{deadline: s.clock.deadline, expired: s.clock.expired}
		effort := minEffort / 4 * int64(k.ranks) / int64(p.Ranks)
		place := newSearch(inside, machines[k], p.Seed, quiet).shortRoutes(nil, effort)
		for i, core := range machines[k].hostsOf(place) {
			cores[ranks[i]] = core
		}
		s.clock.expired = quiet.expired
		s.clock.show(float64(host) / float64(len(members)))
	}
	return cores, nil
}
