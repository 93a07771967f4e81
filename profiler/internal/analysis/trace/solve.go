package trace

import (
	"cmp"
	"math"
	"slices"
)

// point relates a moment x of one rank to a moment x + y of another, on the
// clocks that the alignment started from.
type point struct{ x, y float64 }

// line is a correction that changes steadily with time.
type line struct{ offset, drift float64 }

func (l line) at(x float64) float64 { return l.offset + l.drift*x }

// link holds what is known of one rank's effects on another.
type link struct {
	// delays has the causes with the time to their effects. Only their lower
	// convex hull can constrain a line, so the rest is dropped.
	delays []point
	hull   int // how many there were after the last dropping
	// exits samples the moments at which both left a collective.
	exits       []point
	seen, every int
}

type pair struct{ from, to int }

// system is the constraints on the clocks, and its solution so far.
type system struct {
	traces      *Traces
	start       []Clock
	corrections []line
	links       map[pair]*link
}

func newSystem(t *Traces) *system {
	s := &system{traces: t, start: make([]Clock, len(t.Ranks)), corrections: make([]line, len(t.Ranks)),
		links: map[pair]*link{}}
	for _, rank := range t.Present() {
		s.start[rank.Header.Rank] = rank.Clock
	}
	return s
}

func (s *system) point(a, b stamp) point {
	original := func(st stamp) float64 {
		c := s.corrections[st.rank]
		return (float64(st.at) - c.offset) / (1 + c.drift)
	}
	x := original(a)
	return point{x, original(b) - x}
}

// link returns nil once there are too many, with a higher limit for an urgent one.
func (s *system) link(from, to int, urgent bool) *link {
	const perRank = 32
	l := s.links[pair{from, to}]
	maxLinks := perRank * len(s.start)
	if l == nil && (len(s.links) < maxLinks || urgent && len(s.links) < 4*maxLinks) {
		l = &link{every: 1}
		s.links[pair{from, to}] = l
	}
	return l
}

func (s *system) add(cause, effect stamp) {
	const batch = 32
	if l := s.link(cause.rank, effect.rank, effect.at < cause.at); l != nil {
		l.delays = append(l.delays, s.point(cause, effect))
		if len(l.delays) > 2*l.hull+batch {
			l.tighten()
		}
	}
}

// together keeps an even sample of the exits, however many there are.
func (s *system) together(a, b stamp) {
	const maxKept = 32
	l := s.link(a.rank, b.rank, false)
	if l == nil {
		return
	}
	l.seen++
	if l.seen%l.every == 0 {
		l.exits = append(l.exits, s.point(a, b))
	}
	if len(l.exits) == maxKept {
		for i := range maxKept / 2 {
			l.exits[i] = l.exits[2*i+1]
		}
		l.exits, l.every = l.exits[:maxKept/2], 2*l.every
	}
}

func (l *link) tighten() {
	slices.SortFunc(l.delays, func(a, b point) int { return cmp.Or(cmp.Compare(a.x, b.x), cmp.Compare(a.y, b.y)) })
	hull := l.delays[:0]
	for _, p := range l.delays {
		for n := len(hull); n >= 2 && (hull[n-1].x-hull[n-2].x)*(p.y-hull[n-2].y) <= (hull[n-1].y-hull[n-2].y)*(p.x-hull[n-2].x); n-- {
			hull = hull[:n-1]
		}
		hull = append(hull, p)
	}
	l.delays, l.hull = hull, len(hull)
}

// solve corrects the clocks to meet the constraints that it has, and returns the
// most by which one is still broken.
func (s *system) solve(first bool) float64 {
	var pairs []pair
	for p, l := range s.links {
		l.tighten()
		pairs = append(pairs, p)
	}
	slices.SortFunc(pairs, func(a, b pair) int { return cmp.Or(a.from-b.from, a.to-b.to) })
	if first {
		s.span(pairs)
	}
	left := s.relax(pairs, 0)
	if left > 0 {
		left = s.relax(pairs, 1)
	}
	for _, rank := range s.traces.Present() {
		start, c := s.start[rank.Header.Rank].OffsetNs, s.corrections[rank.Header.Rank]
		rank.Clock = Clock{OffsetNs: start + int64(math.Round(c.at(float64(start)))), Drift: c.drift}
	}
	return left
}

// span fits each rank to a neighbour, along trees of ranks that affect each other
// both ways.
func (s *system) span(pairs []pair) {
	neighbours := make([][]int, len(s.start))
	for _, p := range pairs {
		if back := s.links[pair{p.to, p.from}]; back != nil && back.hull > 0 && s.links[p].hull > 0 {
			neighbours[p.from] = append(neighbours[p.from], p.to)
		}
	}
	placed := make([]bool, len(s.start))
	for root := range placed {
		if placed[root] {
			continue
		}
		placed[root] = true
		for next := []int{root}; len(next) > 0; next = next[1:] {
			a := next[0]
			for _, b := range neighbours[a] {
				if !placed[b] {
					fit, base := fitPair(s.links[pair{a, b}], s.links[pair{b, a}]), s.corrections[a]
					s.corrections[b] = line{base.at(fit.offset), base.drift + fit.drift + base.drift*fit.drift}
					s.corrections[b].offset += fit.offset
					placed[b], next = true, append(next, b)
				}
			}
		}
	}
}

// maxDrift is far beyond any real clock.
const maxDrift = 0.05

// fitPair returns the correction of one rank against another, given the links
// to it and back. Clocks that nearly agree are left nearly alone. Otherwise the
// ranks are taken to leave collectives together, or messages to be equally fast
// both ways, as far as the constraints allow.
func fitPair(to, back *link) line {
	const nearlyNs, steps = 5000, 100
	corridor := func(drift float64) (low, high float64) {
		low, high = math.Inf(-1), math.Inf(1)
		for _, p := range to.delays {
			low = max(low, -p.y-drift*(p.x+p.y))
		}
		for _, p := range back.delays {
			high = min(high, p.y-drift*p.x)
		}
		return low, high
	}
	width := func(drift float64) float64 { low, high := corridor(drift); return high - low }
	if low, high := corridor(0); low <= nearlyNs && high >= -nearlyNs {
		return line{}
	}
	drift := exitDrift(to.exits)
	if width(drift) < 0 {
		from, until := -maxDrift, maxDrift
		for range steps { // the width is concave
			if third := (until - from) / 3; width(from+third) < width(until-third) {
				from += third
			} else {
				until -= third
			}
		}
		for range steps { // the nearest that fits, or else the best
			if middle := (drift + from) / 2; width(middle) >= 0 {
				from = middle
			} else {
				drift = middle
			}
		}
		drift = from
	}
	low, high := corridor(drift)
	if low > high {
		return line{(low + high) / 2, drift}
	}
	if len(to.exits) == 0 {
		// Long waits make a wide corridor, whose middle says less than the hosts' clocks do.
		reach := 2 * max(low, -high, nearlyNs)
		return line{min(max((low+high)/2, -reach), reach), drift}
	}
	var offsets []float64
	for _, p := range to.exits {
		offsets = append(offsets, -p.y-drift*(p.x+p.y))
	}
	return line{min(max(median(offsets), low), high), drift}
}

// exitDrift estimates drift by the median slope between samples.
func exitDrift(exits []point) float64 {
	const fewest = 4
	var slopes []float64
	for i, a := range exits {
		for _, b := range exits[:i] {
			if span := a.x + a.y - b.x - b.y; span > 0 {
				slopes = append(slopes, (b.y-a.y)/span)
			}
		}
	}
	if len(exits) < fewest || len(slopes) == 0 {
		return 0
	}
	return min(max(median(slopes), -maxDrift), maxDrift)
}

func median(values []float64) float64 {
	slices.Sort(values)
	return values[len(values)/2]
}

// relax moves the two ranks of each broken constraint just far enough apart, over
// and over, and returns the worst that is left. With a freedom of 0 it changes only
// offsets. If the constraints contradict each other, it keeps the best it saw.
func (s *system) relax(pairs []pair, freedom float64) float64 {
	const maxSweeps, patience, overshoot, marginNs = 5000, 200, 1.5, 2
	var begin, finish int64 = math.MaxInt64, math.MinInt64
	for _, rank := range s.traces.Present() {
		start := s.start[rank.Header.Rank]
		begin, finish = min(begin, start.At(rank.begin)), max(finish, start.At(rank.finish))
	}
	middle, half := float64(begin+finish)/2, max(float64(finish-begin)/2, 1)
	breach := func(p pair, d point) float64 {
		return s.corrections[p.from].at(d.x) - s.corrections[p.to].at(d.x+d.y) - d.y
	}
	move := func(rank int, by, at float64) {
		c := &s.corrections[rank]
		tilt := min(max(c.drift+by*freedom*(at-middle)/(half*half), -maxDrift), maxDrift) - c.drift
		c.offset, c.drift = c.offset+by-tilt*middle, c.drift+tilt
	}
	best, least, since := slices.Clone(s.corrections), math.Inf(1), 0
	for sweep := 0; sweep < maxSweeps && since < patience; sweep++ {
		worst := 0.0
		for _, p := range pairs {
			for _, d := range s.links[p].delays {
				worst = max(worst, breach(p, d))
			}
		}
		since++
		if worst < least {
			least, since = worst, 0
			copy(best, s.corrections)
		}
		if worst == 0 {
			break
		}
		for _, p := range pairs {
			for _, d := range s.links[p].delays {
				if by := breach(p, d); by > 0 {
					lever := freedom * (d.x - middle) / half
					by = (overshoot*by + marginNs) / (2 + 2*lever*lever)
					move(p.from, -by, d.x)
					move(p.to, by, d.x+d.y)
				}
			}
		}
	}
	s.corrections = best
	return least
}
