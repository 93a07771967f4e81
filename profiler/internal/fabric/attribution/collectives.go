package attribution

import (
	"cmp"
	"encoding/binary"
	"hash/fnv"
	"slices"

	"commlens/profiler/calls"
	"commlens/profiler/format"
	"commlens/profiler/internal/traffic/collectives"
)

// Collective is a rank's totals of the collectives that share an algorithm and a group.
type Collective struct {
	_msgpack              struct{} `msgpack:",as_array"` //nolint:unused // read by msgpack
	Algorithm             collectives.Algorithm
	GroupHash             uint64
	Group                 []format.Range // the partners
	Count, Sent, Received float64
}

func byKey(a, b *Collective) int {
	return cmp.Or(cmp.Compare(a.GroupHash, b.GroupHash), cmp.Compare(a.Algorithm, b.Algorithm))
}

func (c *Collective) add(other *Collective, k float64) {
	c.Count, c.Sent, c.Received = c.Count+k*other.Count, c.Sent+k*other.Sent, c.Received+k*other.Received
}

func collectivesOf(p *format.Profile) []Collective {
	hashes := make([]uint64, len(p.Groups))
	for i, group := range p.Groups {
		hashes[i] = hashOf(group.Members)
	}
	var all []Collective
	for _, comm := range p.Communicators {
		for _, totals := range comm.Collectives {
			function := p.Functions[totals.Function]
			if function.Class != format.ClassCollective || totals.BytesSent|totals.BytesReceived == 0 {
				continue
			}
			c := Collective{
				Algorithm: collectives.AlgorithmOf(calls.Lookup(function.Name).Facts),
				Count:     float64(totals.Count), Sent: float64(totals.BytesSent), Received: float64(totals.BytesReceived),
			}
			group := comm.Group
			switch {
			case comm.RemoteGroup != format.None:
				c.Algorithm, group = collectives.DirectReceive, comm.RemoteGroup
			case group == format.None:
				c.Algorithm = collectives.Unknown
			}
			if c.Algorithm != collectives.Unknown {
				c.GroupHash, c.Group = hashes[group], p.Groups[group].Members
			}
			all = append(all, c)
		}
	}
	slices.SortFunc(all, func(a, b Collective) int { return byKey(&a, &b) })
	merged := all[:0]
	for _, c := range all {
		if last := len(merged) - 1; last >= 0 && byKey(&merged[last], &c) == 0 {
			merged[last].add(&c, 1)
		} else {
			merged = append(merged, c)
		}
	}
	return merged
}

func hashOf(group []format.Range) uint64 {
	var text []byte
	for _, r := range group {
		for _, number := range [...]int{r.First, r.Stride, r.Count} {
			text = binary.AppendVarint(text, int64(number))
		}
	}
	hash := fnv.New64a()
	_, _ = hash.Write(text) // never fails
	return hash.Sum64()
}

// member returns the world rank at an index of the group.
func (c *Collective) member(index int) int {
	for _, r := range c.Group {
		if index < r.Count {
			return r.First + index*r.Stride
		}
		index -= r.Count
	}
	return format.OutsideRank
}

// index returns where a world rank is in the group, or -1.
func (c *Collective) index(rank int) int {
	before := 0
	for _, r := range c.Group {
		steps := 0
		if r.Stride != 0 {
			steps = (rank - r.First) / r.Stride
		}
		if steps >= 0 && steps < r.Count && r.First+steps*r.Stride == rank {
			return before + steps
		}
		before += r.Count
	}
	return -1
}

// estimate gives a sink this rank's part in the messages of the collectives. Profiles
// do not name roots, so a rooted one is estimated from the end that knows its bytes.
func (c *Collective) estimate(rank int, to sink) {
	size, self := format.Count(c.Group), c.index(rank)
	switch {
	case c.Algorithm == collectives.DirectReceive:
		if c.Received > 0 {
			for member := range format.Numbers(c.Group) {
				to.flow(member, rank, Collectives, c.Received/float64(size))
			}
		}
	case c.Algorithm == collectives.Unknown || self < 0:
		to.flow(rank, format.OutsideRank, Collectives, c.Sent)
	case size == 1:
	case c.Algorithm == collectives.DirectSend:
		if c.Sent > 0 {
			to.fan(rank, c, c.Sent/float64(size))
		}
	case c.Algorithm == collectives.TreeFromRoot:
		to.flow(c.member(parent(self)), rank, Collectives, c.Received)
	case c.Algorithm == collectives.TreeToRoot:
		to.flow(rank, c.member(parent(self)), Collectives, c.Sent-c.Received)
	default:
		c.follow(rank, self, size, to)
	}
}

// parent is a member's parent in a tree whose root is taken to be the first member.
// When the first is not the root, the second stands in.
func parent(index int) int {
	if index == 0 {
		return 1
	}
	return collectives.Parent(index)
}

// follow gives a sink what a rank sends in the schedule of collectives without a root.
func (c *Collective) follow(rank, self, size int, to sink) {
	bytes := c.Sent // of one block, summed over the calls
	if c.Algorithm == collectives.Ring {
		bytes = collectives.RingBlockBytes(c.Sent, c.Received, size)
	}
	schedule := collectives.Schedule{
		Algorithm: c.Algorithm, Members: size, Root: collectives.NoRoot, BlockBytes: bytes / c.Count,
	}
	for _, round := range schedule.Rounds(self) {
		for _, m := range round.Messages {
			if m.From == self {
				to.flow(rank, c.member(m.To), Collectives, bytes*m.Blocks*float64(round.Times))
			}
		}
	}
}
