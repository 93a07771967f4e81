package export

import (
	"fmt"
	"math"

	"commlens/profiler/internal/analysis/trace"
	"commlens/profiler/internal/output/export/otf2"
)

// canExpress reports whether the trace says between whom a collective moves data.
func (w *simgridWriter) canExpress(part *trace.Part) bool {
	if part.Collective == nil || len(part.Comm.Remote) > 0 {
		return false
	}
	p, g := w.patterns.ofPart(part), w.groups.of(part.Comm.Members)
	_, isMember := g.places[part.Call.Rank]
	_, hasRoot := g.places[part.Peer]
	return isMember && !p.neighbours && !p.persistent && (hasRoot || !p.rooted())
}

// blockBytes returns what one member gives to, or obtains from, one other.
func blockBytes(operation otf2.Operation, part *trace.Part, members int) uint64 {
	switch operation {
	case otf2.Gather, otf2.Gatherv, otf2.Allgather, otf2.Allgatherv:
		return part.Bytes
	case otf2.Scatter, otf2.Scatterv, otf2.ReduceScatter, otf2.ReduceScatterBlock:
		return part.Obtained
	case otf2.Alltoall, otf2.Alltoallv, otf2.Alltoallw:
		return part.Bytes / uint64(members)
	}
	return max(part.Bytes, part.Obtained)
}

// nativeLayouts take a block's bytes and the root. The 0s are the cost of reducing.
var nativeLayouts = map[otf2.Operation]string{
	otf2.Bcast: "bcast %[1]d %[2]d", otf2.Reduce: "reduce %[1]d 0 %[2]d", otf2.Allreduce: "allreduce %[1]d 0",
	otf2.Gather: "gather %[1]d %[1]d %[2]d", otf2.Scatter: "scatter %[1]d %[1]d %[2]d",
	otf2.Allgather: "allgather %[1]d %[1]d", otf2.Alltoall: "alltoall %[1]d %[1]d",
	otf2.Scan: "scan %[1]d 0", otf2.Exscan: "exscan %[1]d 0",
}

// collective writes a member's share as one of SimGrid's own collectives, which
// all ranks must enter in one order, or else as messages.
func (w *simgridWriter) collective(r *replayRank, part *trace.Part) {
	operation, g := w.patterns.ofPart(part).Operation, w.groups.of(part.Comm.Members)
	if operation >= otf2.CreateHandle {
		operation = otf2.Barrier
	}
	bytes := blockBytes(operation, part, g.size)
	blocks := part.Request == 0 && !w.threaded
	if layout, known := nativeLayouts[operation]; blocks && len(g.members) == len(w.ranks) && bytes <= math.MaxInt32/uint64(g.size) {
		if operation == otf2.Barrier {
			w.native(r, part, "barrier")
			return
		} else if known {
			w.native(r, part, fmt.Sprintf(layout, bytes, w.groups.numbers[part.Peer]))
			return
		}
	}
	if len(g.members) > 1 {
		w.expanded[part.Call.Function.Name]++
	}
	for round, hops := range schedule(operation, g.places[r.world], g.places[part.Peer], len(g.members)) {
		var sides []side
		for _, h := range hops {
			key := transferKey{collective: part.Collective.ID, from: g.members[h.from], to: g.members[h.to], round: round}
			own, ok := w.side(key, key.from == r.world, part.Call.Enter)
			if !ok {
				continue
			}
			if own.sends != receiverKnowsSize(operation) {
				own.setSize(bytes * uint64(h.blocks))
			}
			w.post(r, own, "i")
			sides = append(sides, own)
		}
		if !blocks { // the replay makes no progress between calls, so all rounds run at once
			r.requests[part] = append(r.requests[part], sides...)
			continue
		}
		for _, own := range sides {
			w.wait(r, own)
		}
	}
}

func (w *simgridWriter) native(r *replayRank, part *trace.Part, action string) {
	id := part.Collective.ID
	if w.gatherings[id] == nil && (part.Collective.Expected < len(w.ranks) || len(w.ranks) == 1) {
		if len(w.ranks) > 1 { // a trace has stopped
			w.unpaired++
		}
		return
	}
	if w.gatherings[id] = append(w.gatherings[id], r.action("%s", action)); len(w.gatherings[id]) == len(w.ranks) {
		delete(w.gatherings, id)
	}
}

func receiverKnowsSize(operation otf2.Operation) bool {
	return operation == otf2.Scatter || operation == otf2.Scatterv || operation == otf2.ReduceScatter || operation == otf2.ReduceScatterBlock
}

// hop is one message of a collective, between places in its group.
type hop struct{ from, to, blocks int }

// schedule returns the messages that one member sends or receives, by round:
// binomial trees for broadcasts and reductions, doubling distances where all
// obtain one result, and direct messages for the rest.
func schedule(operation otf2.Operation, me, root, size int) [][]hop {
	var rounds [][]hop
	round := func(hops ...hop) { rounds = append(rounds, hops) }
	switch operation {
	case otf2.Barrier, otf2.Allreduce, otf2.Allgather:
		for distance := 1; distance < size; distance *= 2 {
			blocks := 1
			if operation == otf2.Allgather {
				blocks = min(distance, size-distance)
			}
			round(hop{(me + size - distance) % size, me, blocks}, hop{me, (me + distance) % size, blocks})
		}
	case otf2.Scan, otf2.Exscan:
		for distance := 1; distance < size; distance *= 2 {
			var hops []hop
			if me >= distance {
				hops = append(hops, hop{me - distance, me, 1})
			}
			if me+distance < size {
				hops = append(hops, hop{me, me + distance, 1})
			}
			round(hops...)
		}
	case otf2.Bcast, otf2.Reduce:
		return tree(operation == otf2.Reduce, me, root, size)
	default:
		toRoot, fromRoot := operation == otf2.Gather || operation == otf2.Gatherv, operation == otf2.Scatter || operation == otf2.Scatterv
		var hops []hop
		for distance := 1; distance < size; distance++ {
			if from := (me + size - distance) % size; (!toRoot || me == root) && (!fromRoot || from == root) {
				hops = append(hops, hop{from, me, 1})
			}
			if to := (me + distance) % size; (!toRoot || to == root) && (!fromRoot || me == root) {
				hops = append(hops, hop{me, to, 1})
			}
		}
		round(hops...)
	}
	return rounds
}

func tree(towardsRoot bool, me, root, size int) [][]hop {
	var rounds [][]hop
	fromRoot := (me + size - root) % size
	for distance := 1; distance < size; distance *= 2 {
		var hops []hop
		if fromRoot < distance && fromRoot+distance < size {
			hops = []hop{{me, (me + distance) % size, 1}}
		} else if fromRoot >= distance && fromRoot < 2*distance {
			hops = []hop{{(me + size - distance) % size, me, 1}}
		}
		if !towardsRoot {
			rounds = append(rounds, hops)
			continue
		}
		for i, h := range hops {
			hops[i].from, hops[i].to = h.to, h.from
		}
		rounds = append([][]hop{hops}, rounds...)
	}
	return rounds
}
