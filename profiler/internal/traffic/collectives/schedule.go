package collectives

import (
	"math/bits"
	"slices"
)

// NoRoot is the Root of a collective that has none.
const NoRoot = -1

// shortReduction is the size in bytes up to which libraries exchange a reduction's
// whole buffer at each step; beyond it they halve the buffer at each step.
const shortReduction = 2048

// Schedule is one collective operation. Members are numbered from 0, in their group's order.
type Schedule struct {
	Algorithm  Algorithm
	Members    int
	Root       int
	BlockBytes float64
}

// Message goes from one member to another.
type Message struct {
	From, To int
	Blocks   float64 // its size, which may be a fraction of a block
}

// Round is messages that a member has in flight together, some number of times in a row.
type Round struct {
	Times    int
	Messages []Message
}

func once(messages ...Message) Round { return Round{Times: 1, Messages: messages} }

// Rounds returns what one member sends and receives, in order. Counting repeats, all have
// equally many rounds, and a message is in the same round at both of its ends.
func (s Schedule) Rounds(member int) []Round {
	if s.Members < 2 {
		return nil
	}
	switch s.Algorithm {
	case DirectSend, DirectReceive:
		return []Round{s.direct(member)}
	case Ring:
		return []Round{{Times: s.Members - 1, Messages: s.shift(member, 1)}}
	case RecursiveDoubling:
		return s.recursiveDoubling(member)
	case Chain:
		return s.chain(member)
	case TreeFromRoot:
		return s.tree(member)
	case TreeToRoot:
		return reversed(s.tree(member))
	case Dissemination:
		return s.dissemination(member)
	}
	return nil
}

// shift returns a member's two messages when all send a block the same distance ahead.
func (s Schedule) shift(member, distance int) []Message {
	return []Message{
		{(member + s.Members - distance) % s.Members, member, 1},
		{member, (member + distance) % s.Members, 1},
	}
}

func (s Schedule) direct(member int) Round {
	round := once()
	for distance := 1; distance < s.Members; distance++ {
		for _, m := range s.shift(member, distance) {
			rootEnd := m.From
			if s.Algorithm == DirectReceive {
				rootEnd = m.To
			}
			if s.Root == NoRoot || s.Root == rootEnd {
				round.Messages = append(round.Messages, m)
			}
		}
	}
	return round
}

func (s Schedule) dissemination(member int) (rounds []Round) {
	for distance := 1; distance < s.Members; distance *= 2 {
		rounds = append(rounds, once(s.shift(member, distance)...))
	}
	return rounds
}

// chain has a round for each link. Those in which the member is idle are folded together.
func (s Schedule) chain(member int) []Round {
	rounds := []Round{{Times: max(member-1, 0)}}
	if member > 0 {
		rounds = append(rounds, once(Message{member - 1, member, 1}))
	}
	if member+1 < s.Members {
		rounds = append(rounds, once(Message{member, member + 1, 1}))
	}
	return append(rounds, Round{Times: max(s.Members-member-2, 0)})
}

// Parent returns a member's parent in the binomial tree whose root is member 0.
func Parent(member int) int { return member & (member - 1) }

func (s Schedule) tree(member int) (rounds []Round) {
	fromRoot := (member + s.Members - s.Root) % s.Members
	for distance := 1 << (bits.Len(uint(s.Members-1)) - 1); distance > 0; distance /= 2 {
		round := once()
		child := fromRoot + distance
		switch {
		case child < s.Members && Parent(child) == fromRoot:
			round = once(Message{member, (member + distance) % s.Members, 1})
		case Parent(fromRoot) == fromRoot-distance:
			round = once(Message{(member + s.Members - distance) % s.Members, member, 1})
		}
		rounds = append(rounds, round)
	}
	return rounds
}

func reversed(rounds []Round) []Round {
	slices.Reverse(rounds)
	for _, round := range rounds {
		for i, m := range round.Messages {
			round.Messages[i].From, round.Messages[i].To = m.To, m.From
		}
	}
	return rounds
}

// recursiveDoubling is an allreduce. A long one is a reduce-scatter that halves the
// buffer at each step, and then an allgather that doubles it. Members beyond a power
// of two are paired off first: the even one hands its buffer to the odd one, which
// works for both and returns the result.
func (s Schedule) recursiveDoubling(member int) []Round {
	workers := 1 << (bits.Len(uint(s.Members)) - 1)
	pairs, halving := s.Members-workers, s.BlockBytes > shortReduction
	worker, isWorker := member-pairs, true
	handOver, handBack := once(), once()
	if member < 2*pairs {
		even, odd := member&^1, member|1
		handOver, handBack = once(Message{even, odd, 1}), once(Message{odd, even, 1})
		worker, isWorker = member/2, member == odd
	}
	var exchanges []Round
	for distance := 1; distance < workers; distance *= 2 {
		partner, blocks := worker^distance, 1.0
		partner += min(partner+1, pairs)
		if halving {
			blocks /= float64(2 * distance)
		}
		round := once()
		if isWorker {
			round = once(Message{partner, member, blocks}, Message{member, partner, blocks})
		}
		exchanges = append(exchanges, round)
	}
	rounds := append([]Round{handOver}, exchanges...)
	if halving {
		slices.Reverse(exchanges)
		rounds = append(rounds, exchanges...)
	}
	return append(rounds, handBack)
}
