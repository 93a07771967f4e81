package export

import (
	"encoding/binary"

	"commlens/profiler/format"
)

// group is a communicator's members, less those that are not exported.
type group struct {
	size    int         // with all its members
	members []int       // world ranks, in its own order
	places  map[int]int // by world rank: the index in members
}

// groups gives one pointer for equal lists of members.
type groups struct {
	worldSize int
	// numbers gives each exported world rank its number in the export.
	numbers map[int]int
	known   map[string]*group
	key     []byte
}

func (e *Export) newGroups() *groups {
	g := &groups{worldSize: e.run.WorldSize, numbers: map[int]int{}, known: map[string]*group{}}
	for number, rank := range e.traced {
		g.numbers[rank] = number
	}
	return g
}

func (g *groups) exported(rank int) bool {
	_, ok := g.numbers[rank]
	return ok
}

func (g *groups) world() *group { return g.of([]format.Range{{Stride: 1, Count: g.worldSize}}) }

func (g *groups) of(ranges []format.Range) *group {
	g.key = g.key[:0]
	for _, r := range ranges {
		g.key = binary.AppendVarint(binary.AppendVarint(binary.AppendVarint(g.key, int64(r.First)), int64(r.Stride)),
			int64(r.Count))
	}
	if found := g.known[string(g.key)]; found != nil {
		return found
	}
	made := &group{places: map[int]int{}}
	for _, r := range ranges {
		made.size += r.Count
		for i := range min(r.Count, g.worldSize) {
			if rank := r.First + i*r.Stride; g.exported(rank) {
				made.places[rank], made.members = len(made.members), append(made.members, rank)
			}
		}
	}
	g.known[string(g.key)] = made
	return made
}
