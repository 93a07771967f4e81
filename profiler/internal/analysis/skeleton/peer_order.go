package skeleton

import (
	"cmp"
	"math"
	"slices"

	"commlens/profiler/internal/analysis/skeleton/loops"
)

// visit is the steps that deal with one peer in a stretch: a receive with its
// replies, or a transfer with the others and the flushes that always follow it.
type visit struct {
	peer  int32
	steps []step
	order float64 // its place in the regular order
}

// regularisePeers puts in a regular order the stretches whose order of peers was chance:
// receives from any source, and transfers to random targets. It reports whether
// it changed any.
func (r *reader) regularisePeers(steps []step) (changed bool) {
	var visits []visit
	for start := 0; start < len(steps); {
		first, end := &steps[start], start
		visits = visits[:0]
		cycle := r.transferCycle(steps[start:])
		for end < len(steps) && steps[end].call == first.call && (steps[end].wildcard || r.kindOf(first) == kindTransfer) {
			peer, next := max(steps[end].from, steps[end].to), end+1
			if len(cycle) > 1 {
				if !r.repeats(steps[end:], cycle) {
					break
				}
				next = end + len(cycle)
			}
			for steps[next].call != first.call && steps[next].request == 0 && r.isMessageWith(&steps[next], peer) {
				next++
			}
			visits, end = append(visits, visit{peer: peer, steps: steps[end:next]}), next
		}
		if r.hasRandomOrder(first, visits) && r.reorder(steps[start:end], visits) {
			changed = true
		}
		start = max(end, start+1)
	}
	return changed
}

// transferCycle returns the steps from a transfer to the next of its call, if they are few,
// deal with one peer, and come again.
func (r *reader) transferCycle(steps []step) []step {
	const longest = 8
	if r.kindOf(&steps[0]) != kindTransfer {
		return nil
	}
	for length := 1; length <= min(longest, len(steps)-1); length++ {
		if cycle := steps[:length]; steps[length].call == steps[0].call {
			if r.repeats(steps, cycle) && r.repeats(steps[length:], cycle) {
				return cycle
			}
			break
		}
	}
	return nil
}

// repeats reports whether steps begin with the calls of a cycle, as flushes and as
// transfers with one peer.
func (r *reader) repeats(steps, cycle []step) bool {
	for i := range cycle {
		st := &steps[i] // the rank's last step is in no cycle
		if k := r.kindOf(st); st.call != cycle[i].call || k != kindFlush && (k != kindTransfer || st.to != steps[0].to) {
			return false
		}
	}
	return true
}

func (r *reader) isMessageWith(st *step, peer int32) bool {
	k := r.kindOf(st)
	return k == kindSend && st.to == peer || k == kindReceive && st.from == peer
}

// hasRandomOrder tells a stretch whose order varies from one that the program fixes.
func (r *reader) hasRandomOrder(first *step, visits []visit) bool {
	const shortest, longestPattern = 64, 4
	if len(visits) < 2 {
		return false
	}
	if r.kindOf(first) == kindReceive {
		return r.calls.keys[first.call].posted || r.varies[first.call]
	}
	peers := make([]int32, len(visits))
	for i, v := range visits {
		peers[i] = v.peer
	}
	return len(visits) >= shortest && loops.Size(loops.Find(peers)) > longestPattern*min(r.ranks, len(visits)/shortest)
}

// findWildcards marks the blocking receives that seem to take any source. The trace
// has only who sent; but chance shows as an order of senders with no short pattern.
func (r *reader) findWildcards(steps []step) {
	senders := map[int32][]int32{}
	for i := range steps {
		if st := &steps[i]; st.wildcard {
			senders[st.call] = append(senders[st.call], st.from)
		}
	}
	r.varies = map[int32]bool{}
	for call, peers := range senders {
		size := loops.Size(loops.Find(peers))
		slices.Sort(peers)
		r.varies[call] = size > 3*len(slices.Compact(peers))
	}
}

// reorder deals the visits into equal rounds, in which each peer appears in
// proportion to its visits. The work stays where it was.
func (r *reader) reorder(stretch []step, visits []visit) bool {
	const minRounds = 10
	counts := map[int32]int{}
	for _, v := range visits {
		counts[v.peer]++
	}
	least, most := len(visits), 0
	for _, count := range counts {
		least, most = min(least, count), max(most, count)
	}
	rounds := least
	if most-least > most/minRounds {
		rounds = min(most, max(minRounds, int(math.Sqrt(float64(most)))))
	}
	seen := map[int32]int{}
	for i := range visits {
		v := &visits[i]
		if each, at := counts[v.peer]/rounds, seen[v.peer]; at < each*rounds {
			v.order = float64(at/each) + float64(at%each*1024/each)/1024
		} else {
			v.order = float64(rounds + at - each*rounds)
		}
		seen[v.peer]++
	}
	byOrder := func(a, b visit) int { return cmp.Or(cmp.Compare(a.order, b.order), cmp.Compare(a.peer, b.peer)) }
	if slices.IsSortedFunc(visits, byOrder) {
		return false
	}
	r.served = r.served || len(stretch) > len(visits) && r.kindOf(&stretch[0]) == kindReceive
	slices.SortStableFunc(visits, byOrder)
	sorted := make([]step, 0, len(stretch))
	for _, v := range visits {
		r.changes.add(r.calls.keys[v.steps[0].call].name, reordered, 1, float64(v.steps[0].time))
		sorted = append(sorted, v.steps...)
	}
	for i := range sorted {
		sorted[i].work = stretch[i].work
	}
	copy(stretch, sorted)
	return true
}
