package attribution

import (
	"cmp"
	"encoding/binary"
	"hash/fnv"
	"math/bits"
	"slices"
	"strings"

	"commlens/profiler/calls"
	"commlens/profiler/format"
)

// Pattern is the algorithm that a collective is taken to use. Histories store
// these numbers.
type Pattern uint8

// The patterns.
const (
	Unknown   Pattern = iota // its partners are not in the profile
	ToAll                    // what it sends, in equal parts to each member
	FromAll                  // what it receives, in equal parts from each member
	Ring                     // each block passes from member to member
	Butterfly                // exchanges at distances 1, 2, 4 and so on
	Chain                    // each member sends to the next
	TreeDown                 // a binomial tree, away from the first member
	TreeUp                   // and towards it
)

var patterns = map[string]Pattern{
	"alltoall": ToAll, "shmem_alltoall": ToAll, "scatter": ToAll, "reduce_scatter": ToAll,
	"gather":    FromAll,
	"allgather": Ring, "shmem_collect": Ring, "shmem_fcollect": Ring,
	"allreduce": Butterfly, "shmem_reduce": Butterfly,
	"broadcast": TreeDown, "shmem_broadcast": TreeDown,
	"reduce": TreeUp,
}

// Collective is a rank's totals of the collectives that share a pattern and a group.
type Collective struct {
	_msgpack              struct{} `msgpack:",as_array"` //nolint:unused // read by msgpack
	Pattern               Pattern
	GroupHash             uint64
	Group                 []format.Range // the partners
	Count, Sent, Received float64
}

func byKey(a, b *Collective) int {
	return cmp.Or(cmp.Compare(a.GroupHash, b.GroupHash), cmp.Compare(a.Pattern, b.Pattern))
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
				Pattern: patterns[calls.Lookup(function.Name).Shape],
				Count:   float64(totals.Count), Sent: float64(totals.BytesSent), Received: float64(totals.BytesReceived),
			}
			group := comm.Group
			switch {
			case comm.RemoteGroup != format.None:
				c.Pattern, group = FromAll, comm.RemoteGroup
			case group == format.None:
				c.Pattern = Unknown
			case strings.Contains(strings.ToLower(function.Name), "scan"):
				c.Pattern = Chain
			}
			if c.Pattern != Unknown {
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

// shortReduction is the size in bytes up to which libraries exchange a reduction's
// whole buffer at each step; beyond it they halve the buffer at each step.
const shortReduction = 2048

// estimate gives a sink this rank's part in the messages of the collectives.
func (c *Collective) estimate(rank int, to sink) {
	size, self := format.Count(c.Group), c.index(rank)
	send := func(partner int, bytes float64) { to.flow(rank, c.member(partner), Collectives, bytes) }
	switch {
	case c.Pattern == FromAll:
		if c.Received > 0 {
			for member := range format.Numbers(c.Group) {
				to.flow(member, rank, Collectives, c.Received/float64(size))
			}
		}
	case c.Pattern == Unknown || self < 0:
		to.flow(rank, format.OutsideRank, Collectives, c.Sent)
	case size == 1:
	case c.Pattern == ToAll:
		if c.Sent > 0 {
			to.fan(rank, c, c.Sent/float64(size))
		}
	case c.Pattern == Ring && c.Received > 0:
		send((self+1)%size, c.Received*float64(size-1)/float64(size))
	case c.Pattern == Ring:
		send((self+1)%size, c.Sent*float64(size-1))
	case c.Pattern == Chain && self+1 < size:
		send(self+1, c.Sent)
	case c.Pattern == TreeDown:
		to.flow(c.member(parent(self)), rank, Collectives, c.Received)
	case c.Pattern == TreeUp:
		send(parent(self), c.Sent-c.Received)
	case c.Pattern == Butterfly:
		butterfly(self, size, c.Sent, c.Sent > shortReduction*c.Count, send)
	}
}

// parent is a member's parent in a binomial tree. Profiles do not name the root,
// so the first member has the second stand in for it.
func parent(index int) int {
	if index == 0 {
		return 1
	}
	return index & (index - 1)
}

// butterfly sends an allreduce's messages: by recursive doubling, or with halving
// by a reduce-scatter and an allgather. Members beyond a power of two are paired
// off first, and one of each pair works for both.
func butterfly(self, size int, bytes float64, halving bool, send func(partner int, bytes float64)) {
	workers := 1 << (bits.Len(uint(size)) - 1)
	pairs := size - workers
	worker := self - pairs
	if self < 2*pairs {
		if send(self^1, bytes); self%2 == 0 {
			return
		}
		worker = self / 2
	}
	for distance := 1; distance < workers; distance *= 2 {
		partner := worker ^ distance
		partner += min(partner+1, pairs)
		if halving {
			send(partner, bytes/float64(distance))
		} else {
			send(partner, bytes)
		}
	}
}
