package track

import (
	"encoding/binary"
	"hash/fnv"
	"sort"

	"commlens/profiler/format"
)

// group maps its own ranks to world ranks. It never changes.
type group struct {
	head span // spans[0], which usually is the only one
	// spans is empty for a group whose members are unknown.
	spans []span
	size  int32
	hash  uint64
}

// span is a format.Range, and the group's rank of its first member.
type span struct{ first, stride, count, offset int32 }

const spanBytes = 12

// newGroup reads triples of first, stride and count.
func newGroup(triples []byte) *group {
	g := &group{hash: hash(triples)}
	offset := int32(0)
	for ; len(triples) >= spanBytes; triples = triples[spanBytes:] {
		word := func(i int) int32 { return int32(binary.NativeEndian.Uint32(triples[4*i:])) }
		g.spans = append(g.spans, span{word(0), word(1), word(2), offset})
		offset += word(2)
	}
	g.size = offset
	if len(g.spans) > 0 {
		g.head = g.spans[0]
	}
	return g
}

func stridedGroup(first, stride, count uint32) *group {
	var triple []byte
	for _, word := range []uint32{first, stride, count} {
		triple = binary.NativeEndian.AppendUint32(triple, word)
	}
	return newGroup(triple)
}

func hash(data []byte, words ...uint64) uint64 {
	h := fnv.New64a()
	_, _ = h.Write(data) // a hash cannot fail
	for _, word := range words {
		_, _ = h.Write(binary.LittleEndian.AppendUint64(nil, word))
	}
	return h.Sum64()
}

func (g *group) worldRank(rank int32) int32 {
	if rank < g.head.count {
		return g.head.first + rank*g.head.stride
	}
	return g.search(rank)
}

func (g *group) search(rank int32) int32 {
	i := sort.Search(len(g.spans), func(i int) bool { return rank-g.spans[i].offset < g.spans[i].count })
	if i == len(g.spans) {
		return format.OutsideRank
	}
	return g.spans[i].first + (rank-g.spans[i].offset)*g.spans[i].stride
}

func (g *group) export() format.Group {
	members := make([]format.Range, len(g.spans))
	for i, s := range g.spans {
		members[i] = format.Range{First: int(s.first), Stride: int(s.stride), Count: int(s.count)}
	}
	return format.Group{Members: members}
}
