// Package collectives models the messages inside a collective operation. A library
// does not tell which algorithm it ran, so each kind of collective is taken to use
// one that is common. Whatever estimates or replays such traffic takes it from here.
package collectives

import "commlens/profiler/calls"

// Algorithm is the way that a collective is taken to move its data. Fabric histories
// store these numbers, so the list only grows at its end.
type Algorithm uint8

// The algorithms.
const (
	Unknown           Algorithm = iota // its partners cannot be told from the group
	DirectSend                         // a block to each other member; with a root, only from the root
	DirectReceive                      // a block from each other member; with a root, only to the root
	Ring                               // each block passes from member to member
	RecursiveDoubling                  // exchanges at distances 1, 2, 4 and so on
	Chain                              // each member sends to the next
	TreeFromRoot                       // a binomial tree
	TreeToRoot
	Dissemination // each member signals those at distances 1, 2, 4 and so on
)

var algorithms = map[calls.Collective]Algorithm{
	calls.Barrier:       Dissemination,
	calls.Broadcast:     TreeFromRoot,
	calls.Gather:        DirectReceive,
	calls.Scatter:       DirectSend,
	calls.Allgather:     Ring,
	calls.Alltoall:      DirectSend,
	calls.Reduce:        TreeToRoot,
	calls.Allreduce:     RecursiveDoubling,
	calls.ReduceScatter: DirectSend,
	calls.Scan:          Chain,
	calls.Exscan:        Chain,
}

// AlgorithmOf returns the algorithm of a collective on an intracommunicator.
func AlgorithmOf(function calls.Facts) Algorithm {
	if function.Neighborhood {
		return Unknown
	}
	return algorithms[function.Collective]
}

// BlockBytes returns the size of one block, which is what a member gives to or
// obtains from one other, given the bytes that it gave and obtained in all.
func BlockBytes(kind calls.Collective, given, obtained uint64, members int) uint64 {
	switch kind {
	case calls.Barrier:
		return 0
	case calls.Broadcast:
		return max(given, obtained)
	case calls.Scatter, calls.ReduceScatter:
		return obtained
	case calls.Alltoall:
		return given / uint64(members)
	}
	return given
}

// RingBlockBytes returns the mean size of the blocks that a member passes on in a
// Ring. They are mostly other members', whose sizes only its result tells.
func RingBlockBytes(given, obtained float64, members int) float64 {
	if obtained == 0 { // shmem_collect does not say how much it obtained
		return given
	}
	return obtained / float64(members)
}
