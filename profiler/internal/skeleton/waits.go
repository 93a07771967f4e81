package skeleton

import (
	"iter"
	"slices"
)

// rows yields a rank's steps in rows: waits that follow each other from one site,
// or that all take requests as they come; and any other step by itself.
func (r *rankReader) rows() iter.Seq[[]step] {
	return func(yield func([]step) bool) {
		for steps := r.steps; len(steps) > 0; {
			first, length := &r.calls.keys[steps[0].call], 1
			for ; length < len(steps) && (first.kind == kindWait || first.kind == kindRelease); length++ {
				if next := &r.calls.keys[steps[length].call]; next.form != first.form || next.site != first.site && first.form != "Waitany" {
					break
				}
			}
			if !yield(steps[:length]) {
				return
			}
			steps = steps[length:]
		}
	}
}

// overlapping returns the calls that begin rows with work between their waits. It
// must be a habit, and matter to a run of so many nanoseconds.
func (r *rankReader) overlapping(runNs float64) map[int32]bool {
	const shortestNs, fewestShare, leastShare = 2000, 0.25, 0.02
	type gaps struct{ count, long, ns float64 }
	byCall := map[int32]gaps{}
	for row := range r.rows() {
		for _, st := range row[1:] {
			g := byCall[row[0].call]
			byCall[row[0].call] = gaps{g.count + 1, g.long + float64(truth(st.work >= shortestNs)), g.ns + float64(st.work)}
		}
	}
	found := map[int32]bool{}
	for call, g := range byCall {
		found[call] = g.long >= fewestShare*g.count && g.ns >= leastShare*runNs
	}
	return found
}

// joinWaits makes one wait of each row, so that neither its length nor a chance
// order breaks a loop. Waits stay apart where the rank works on one message while
// the next is on its way; a chance order then becomes that of posting.
func (r *rankReader) joinWaits(runNs float64) {
	apart, joined, carried := r.overlapping(runNs), r.steps[:0], float32(0)
	for row := range r.rows() {
		first := &row[0]
		first.work, carried = first.work+carried, 0
		if !apart[first.call] {
			for _, st := range row[1:] {
				first.count, first.time, carried = first.count+st.count, first.time+st.time, carried+st.work
			}
			joined = append(joined, *first)
			continue
		}
		if c := &r.calls.keys[first.call]; c.form == "Waitany" {
			slices.Sort(r.completed[first.first:][:len(row)])
			for i := range row {
				r.changes.add(r.calls.keys[row[i].call].name, inOrder, 1, float64(row[i].time))
				row[i].call = first.call
			}
		}
		joined = append(joined, row...)
	}
	r.steps = joined
}
