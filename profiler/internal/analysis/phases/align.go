package phases

import (
	"cmp"
	"iter"
	"maps"
	"math"
	"slices"
)

// steps groups the bursts that different ranks run at the same point of the program.
type steps struct {
	lanes   [][]int32 // each thread's bursts, in order
	members []int32   // bursts, step after step
	starts  []int32   // of each step in members, and the end of the last
	// main counts the steps of the lowest thread number, which come first.
	main int
}

func (s *steps) at(step int) []int32 { return s.members[s.starts[step]:s.starts[step+1]] }

func (s *steps) all() iter.Seq[[]int32] {
	return func(yield func([]int32) bool) {
		for step := 0; step < len(s.starts)-1 && yield(s.at(step)); step++ {
		}
	}
}

// align matches each thread's bursts to those of the longest thread of that number.
func (a *analysis) align() *steps {
	type laneKey struct{ thread, rank int32 }
	lanes, s := map[laneKey][]int32{}, &steps{starts: []int32{0}}
	for i := range a.bursts {
		key := laneKey{a.bursts[i].Thread, a.bursts[i].Rank}
		lanes[key] = append(lanes[key], int32(i))
	}
	keys := slices.SortedFunc(maps.Keys(lanes),
		func(x, y laneKey) int { return cmp.Or(cmp.Compare(x.thread, y.thread), cmp.Compare(x.rank, y.rank)) })
	for at, first := 0, 0; at < len(keys); at++ {
		lane, byBegin := lanes[keys[at]], func(i, j int32) int { return cmp.Compare(a.bursts[i].Begin, a.bursts[j].Begin) }
		if !slices.IsSortedFunc(lane, byBegin) { // a file's rows may come in any order
			slices.SortStableFunc(lane, byBegin)
		}
		s.lanes = append(s.lanes, lane)
		if at == len(keys)-1 || keys[at+1].thread != keys[at].thread {
			a.alignLanes(s, s.lanes[first:])
			s.main, first = cmp.Or(s.main, len(s.starts)-1), at+1
		}
	}
	return s
}

// slot is a burst's place: with the reference's burst at, or the extra-th after it.
type slot struct{ at, extra int32 }

func (a *analysis) alignLanes(s *steps, lanes [][]int32) {
	const cells, narrowest = 1 << 22, 8
	reference := slices.MaxFunc(lanes, func(x, y []int32) int { return cmp.Compare(len(x), len(y)) })
	x := aligner{reference: a.tokens(reference), band: max(cells/len(a.bursts), narrowest)}
	slots := make([][]slot, len(lanes))
	first := make([]int32, len(reference)+2) // the first step at each place, from the one before the reference's start
	for number, lane := range lanes {
		slots[number] = x.match(a.tokens(lane))
		for _, place := range slots[number] {
			first[place.at+2] = max(first[place.at+2], place.extra+1)
		}
	}
	for i := 1; i < len(first); i++ {
		first[i] += first[i-1]
	}
	next := make([]int32, first[len(first)-1]+1)
	for _, places := range slots {
		for _, place := range places {
			next[first[place.at+1]+place.extra+1]++
		}
	}
	next[0] = int32(len(s.members))
	for step := 1; step < len(next); step++ {
		next[step] += next[step-1]
		if next[step] > next[step-1] {
			s.starts = append(s.starts, next[step])
		}
	}
	s.members = append(s.members, make([]int32, int(next[len(next)-1])-len(s.members))...)
	for number, places := range slots {
		for k, place := range places {
			step := first[place.at+1] + place.extra
			s.members[next[step]] = lanes[number][k]
			next[step]++
		}
	}
}

// token is what the alignment knows of a burst.
type token struct {
	group, label int32
	size         float32 // its first coordinate
}

func (a *analysis) tokens(lane []int32) []token {
	tokens := make([]token, len(lane))
	for k, i := range lane {
		tokens[k] = token{a.group(i), a.labels[i], float32(a.points.At(i)[0])}
	}
	return tokens
}

// Two gaps cost more than any mismatch, so ranks that only differ in speed stay in step.
const gapScore = -3

func (t token) score(other token) int32 {
	const alike = 0.25
	switch {
	case t.group == other.group && t.label == other.label:
		return 2
	case t.group == other.group:
		return 1
	case t.size-other.size < alike && other.size-t.size < alike:
		return 0
	}
	return -5
}

// aligner is Needleman and Wunsch's alignment, within a band around the diagonal.
type aligner struct {
	reference []token
	band      int
	moves     []byte
}

const (
	moveBoth = iota
	moveLane
	moveReference
)

// match returns the slots of a lane that is no longer than the reference.
func (x *aligner) match(lane []token) []slot {
	const impossible = math.MinInt32 / 2
	n, m := len(x.reference), len(lane)
	slots := make([]slot, m)
	if slices.EqualFunc(x.reference, lane, func(t, u token) bool { return t.group == u.group && t.label == u.label }) {
		for j := range slots {
			slots[j].at = int32(j)
		}
		return slots
	}
	band := min(x.band, m)
	width := 2*band + 1
	// Row i holds the scores of the lane's prefixes from low(i) on.
	low := func(i int) int { return i*m/n - band }
	x.moves = slices.Grow(x.moves[:0], (n+1)*width)[:(n+1)*width]
	above, row := make([]int32, width+2), make([]int32, width+2) // with a margin on each side
	above[0], above[width+1], row[0], row[width+1] = impossible, impossible, impossible, impossible
	for i := range n + 1 {
		from, shift, moves := low(i), 0, x.moves[i*width:][:width]
		if i > 0 {
			shift = from - low(i-1)
		}
		for k := range width {
			best, move := int32(impossible), byte(moveLane)
			switch j := from + k; {
			case j < 0 || j > m:
			case i == 0:
				best = int32(j) * gapScore
			default:
				best, move = above[k+1+shift]+gapScore, moveReference
				if j == 0 {
					break
				}
				if score := above[k+shift] + x.reference[i-1].score(lane[j-1]); score >= best {
					best, move = score, moveBoth
				}
				if score := row[k] + gapScore; score > best {
					best, move = score, moveLane
				}
			}
			row[k+1], moves[k] = best, move
		}
		above, row = row, above
	}
	for i, j := n, m; j > 0; {
		switch x.moves[i*width+j-low(i)] {
		case moveBoth:
			i, j = i-1, j-1
			slots[j] = slot{int32(i), 0}
		case moveLane:
			j--
			slots[j] = slot{int32(i - 1), 1}
		default:
			i--
		}
	}
	for j := 1; j < m; j++ {
		if slots[j].extra > 0 && slots[j].at == slots[j-1].at {
			slots[j].extra = slots[j-1].extra + 1
		}
	}
	return slots
}

// tally is how many bursts of a step have one label.
type tally struct {
	label       int32
	count       int
	ns, longest float64
}

// tally counts the labels in a step, reusing into.
func (a *analysis) tally(step []int32, into []tally) []tally {
	into = into[:0]
	for _, i := range step {
		at := slices.IndexFunc(into, func(t tally) bool { return t.label == a.labels[i] })
		if at < 0 {
			at, into = len(into), append(into, tally{label: a.labels[i]})
		}
		t := &into[at]
		t.count, t.ns, t.longest = t.count+1, t.ns+a.bursts[i].Ns, max(t.longest, a.bursts[i].Ns)
	}
	return into
}
