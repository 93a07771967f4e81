package collectives

import (
	"fmt"
	"slices"
	"testing"

	"commlens/profiler/calls"
	"commlens/profiler/internal/runtest"
)

// play runs a schedule, and checks that both ends agree on each message. It returns
// a bit for each member that a member has heard from, if only through others, and
// the blocks that all have sent.
func play(t *testing.T, s Schedule) (heard []uint, blocks float64) {
	rounds := make([][][]Message, s.Members)
	for member := range s.Members {
		heard = append(heard, 1<<member)
		for _, round := range s.Rounds(member) {
			rounds[member] = append(rounds[member], slices.Repeat([][]Message{round.Messages}, round.Times)...)
		}
		runtest.Equal(t, fmt.Sprintf("rounds of %d in %+v", member, s), len(rounds[member]), len(rounds[0]))
	}
	for round := range rounds[0] {
		sent, received, before := map[Message]bool{}, map[Message]bool{}, slices.Clone(heard)
		for member := range s.Members {
			for _, m := range rounds[member][round] {
				if m.From == member {
					sent[m], blocks = true, blocks+m.Blocks
				} else {
					received[m], heard[member] = true, heard[member]|before[m.From]
				}
			}
		}
		runtest.Equal(t, fmt.Sprintf("round %d of %+v", round, s), received, sent)
	}
	return heard, blocks
}

func scheduleOf(kind calls.Collective, members int, bytes float64) Schedule {
	s := Schedule{AlgorithmOf(calls.Facts{Collective: kind}), members, NoRoot, bytes}
	if kind.Root() != calls.NoRoot {
		s.Root = members / 2
	}
	return s
}

func TestSchedulesCarryTheDataWhereItIsNeeded(t *testing.T) {
	for kind := calls.Barrier; kind <= calls.Exscan; kind++ {
		for members := 1; members <= 13; members++ {
			for _, bytes := range []float64{8, 1 << 20} {
				s := scheduleOf(kind, members, bytes)
				heard, _ := play(t, s)
				for member, got := range heard {
					want := uint(1)<<members - 1
					switch {
					case kind.Root() == calls.RootSends:
						want = 1 << s.Root
					case kind.Root() == calls.RootReceives && member != s.Root:
						continue
					case kind == calls.Scan || kind == calls.Exscan:
						want = 1<<(member+1) - 1
					}
					runtest.Equal(t, fmt.Sprintf("member %d of %+v", member, s), got&want, want)
				}
			}
		}
	}
}

// The volumes are those in Thakur, Rabenseifner and Gropp, "Optimization of
// Collective Communication Operations in MPICH".
func TestVolumesOfEightMembers(t *testing.T) {
	for _, c := range []struct {
		kind          calls.Collective
		bytes, blocks float64
	}{
		{calls.Broadcast, 8, 7}, {calls.Reduce, 8, 7}, {calls.Gather, 8, 7}, {calls.Scatter, 8, 7}, {calls.Scan, 8, 7},
		{calls.Allgather, 8, 8 * 7}, {calls.Alltoall, 8, 8 * 7},
		{calls.Allreduce, 2048, 8 * 3}, {calls.Allreduce, 2049, 8 * 2 * 7.0 / 8},
	} {
		_, blocks := play(t, scheduleOf(c.kind, 8, c.bytes))
		runtest.Equal(t, fmt.Sprintf("%+v", c), blocks, c.blocks)
	}
}
