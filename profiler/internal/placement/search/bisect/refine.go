package bisect

// outcome is how good a split is: first by how far it is outside the limits.
type outcome struct {
	excess int32
	cost   int64
}

func (a outcome) beats(b outcome) bool {
	return a.excess < b.excess || a.excess == b.excess && a.cost < b.cost
}

// refiner is the state of a Fiduccia-Mattheyses refinement.
type refiner struct {
	gain   []int64 // of moving each vertex to the other side
	cut    []int32 // the weight of each vertex's cut edges
	queues [2]queue
	where  []int32 // each vertex's index in its queue, or absent or locked
	moved  []int32
	left   int32 // the size of side 0
	cost   int64
}

const absent, locked = -1, -2

func (s *Splitter) refine(l *level) outcome {
	n, across := l.Size(), s.task.Across
	s.gain, s.cut, s.where = resize(s.gain, n), resize(s.cut, n), resize(s.where, n)
	s.left, s.cost = 0, 0
	for v := range n {
		var cut, all int32
		side := l.side[v]
		for _, a := range l.Row(v) {
			cut += a.Weight & -int32(l.side[a.To]^side)
			all += a.Weight
		}
		s.cut[v], s.gain[v] = cut, (2*int64(cut)-int64(all))*across
		if side == 0 {
			s.left += l.size[v]
			s.gain[v] -= l.bias[v]
		} else {
			s.cost += l.bias[v] + int64(cut)*across
			s.gain[v] += l.bias[v]
		}
	}
	s.Work += int64(len(l.Arcs)) + 4*int64(n)
	const maxPasses = 8
	best := s.outcome(l)
	for range maxPasses {
		got := s.pass(l)
		if !got.beats(best) {
			break
		}
		best = got
	}
	return best
}

// surplus is how far a size of side 0 is above the limits, or below if negative.
func (s *Splitter) surplus(left int32) int32 {
	return left - min(max(left, s.task.MinSize), s.task.MaxSize)
}

// outcome lets a coarse level miss the limits by what its vertices cannot help.
func (s *Splitter) outcome(l *level) outcome {
	surplus := s.surplus(s.left)
	return outcome{max(0, max(surplus, -surplus)-(l.heaviest-1)), s.cost}
}

// pass moves each vertex at most once, the best first, and keeps the best split on the way.
func (s *Splitter) pass(l *level) outcome {
	for side := range s.queues {
		s.queues[side].reset(s.where)
	}
	for v := range l.Size() {
		s.where[v] = absent
		if side := l.side[v]; s.cut[v] > 0 || l.bias[v] != 0 && (l.bias[v] > 0) == (side == 1) {
			s.queues[side].set(v, s.gain[v])
		}
	}
	s.Work += int64(l.Size()) + 4*int64(len(s.queues[0].items)+len(s.queues[1].items))
	best, kept, maxFruitlessMoves := s.outcome(l), 0, int(min(6+l.Size()/8, 50+l.Size()/64))
	for s.moved = s.moved[:0]; len(s.moved)-kept < maxFruitlessMoves || best.excess > 0; {
		v := s.pick(l, best.excess == 0)
		if v < 0 {
			break
		}
		s.moved = append(s.moved, v)
		s.move(l, v)
		row := l.Row(v)
		for _, a := range row {
			if s.where[a.To] != locked {
				s.queues[l.side[a.To]].set(a.To, s.gain[a.To])
			}
		}
		s.Work += 16 + 5*int64(len(row))
		if got := s.outcome(l); got.beats(best) {
			best, kept = got, len(s.moved)
		}
	}
	for _, v := range s.moved[kept:] {
		s.move(l, v)
	}
	return best
}

// pick takes the next vertex to move from its queue, or returns -1. Until a pass
// has met the limits, it may not stray from them, or it might run out of vertices.
func (s *Splitter) pick(l *level, mayStray bool) int32 {
	surplus, slack := s.surplus(s.left), l.heaviest+s.task.Size()/128
	from := 0
	if surplus < 0 {
		from = 1
	}
	own, other := &s.queues[from], &s.queues[1-from]
	if len(own.items) == 0 && surplus != 0 {
		for v := range l.Size() {
			if int(l.side[v]) == from && s.where[v] == absent {
				own.set(v, s.gain[v])
			}
		}
	}
	if mayStray && len(other.items) > 0 && (len(own.items) == 0 || other.items[0].before(own.items[0])) {
		after := s.surplus(s.left + l.size[other.items[0].vertex]*int32(1-2*from))
		if surplus == 0 || max(after, -after) <= slack {
			own = other
		}
	}
	if len(own.items) == 0 {
		return -1
	}
	return own.pop()
}

func (s *Splitter) move(l *level, v int32) {
	side, twice := l.side[v]^1, 2*s.task.Across
	l.side[v] = side
	s.left += l.size[v] * (1 - 2*int32(side))
	s.cost -= s.gain[v]
	s.gain[v] = -s.gain[v]
	cut := int32(0)
	for _, a := range l.Row(v) {
		apart := int32(l.side[a.To] ^ side)
		change := a.Weight * (2*apart - 1)
		cut += a.Weight & -apart
		s.cut[a.To] += change
		s.gain[a.To] += int64(change) * twice
	}
	s.cut[v] = cut
}
