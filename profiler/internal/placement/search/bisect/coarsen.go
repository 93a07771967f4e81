package bisect

// coarsen joins pairs of vertices along heavy edges, into vertices of at most a
// given size. It reports false if too few pairs are left for that to help.
func (s *Splitter) coarsen(fine, coarse *level, largest int32) bool {
	n := fine.Size()
	count := s.match(fine, largest)
	if count > n-n/10 {
		return false
	}
	fine.parent = resize(fine.parent, n)
	next := int32(0)
	for v, mate := range s.mate {
		if mate >= int32(v) {
			fine.parent[v], fine.parent[mate] = next, next
			next++
		}
	}
	coarse.size = resize(coarse.size, count)
	coarse.bias = resize(coarse.bias, count)
	coarse.side = resize(coarse.side, count)
	coarse.Start, coarse.heaviest = append(coarse.Start[:0], 0), 0
	arcs := resize(coarse.Arcs, int32(len(fine.Arcs)))
	end := int32(0)
	position := resize(s.position, count)
	for i := range position {
		position[i] = -1
	}
	for v, mate := range s.mate {
		if mate < int32(v) {
			continue
		}
		self, first := fine.parent[v], end
		coarse.size[self], coarse.bias[self] = 0, 0
		for member := int32(v); ; member = mate {
			coarse.size[self] += fine.size[member]
			coarse.bias[self] += fine.bias[member]
			for _, a := range fine.Row(member) {
				to := fine.parent[a.To]
				if at := position[to]; at >= first {
					arcs[at].Weight += a.Weight
				} else if to != self {
					position[to], arcs[end] = end, Arc{to, a.Weight}
					end++
				}
			}
			if member == mate {
				break
			}
		}
		coarse.Start = append(coarse.Start, end)
		coarse.heaviest = max(coarse.heaviest, coarse.size[self])
	}
	coarse.Arcs, s.position = arcs[:end], position
	s.Work += 2*int64(len(fine.Arcs)) + 8*int64(n)
	return true
}

// match fills s.mate, and returns the number of pairs and single vertices.
func (s *Splitter) match(l *level, largest int32) (count int32) {
	s.mate, s.order = resize(s.mate, l.Size()), resize(s.order, l.Size())
	mate, order := s.mate, s.order
	for v := range l.Size() {
		other := s.Random.Int32N(v + 1)
		mate[v], order[v] = -1, order[other]
		order[other] = v
	}
	lonely := order[:0]
	for _, v := range order {
		if mate[v] >= 0 {
			continue
		}
		// The rating is weight over size, which keeps the sizes even.
		best, weight, size, spare := v, int64(0), int64(1), largest-l.size[v]
		for _, a := range l.Row(v) {
			theirs := l.size[a.To]
			if mate[a.To] < 0 && theirs <= spare && int64(a.Weight)*size > weight*int64(theirs) {
				best, weight, size = a.To, int64(a.Weight), int64(theirs)
			}
		}
		mate[v], mate[best] = best, v
		count++
		if best == v {
			lonely = append(lonely, v)
		}
	}
	if int32(len(lonely)) > l.Size()/3 {
		count -= s.matchSiblings(l, lonely, largest)
	}
	return count
}

// matchSiblings pairs single vertices whose heaviest edges lead to the same hub,
// or that have none, and returns the number of pairs.
func (s *Splitter) matchSiblings(l *level, lonely []int32, largest int32) (pairs int32) {
	s.position = resize(s.position, l.Size()+1)
	waiting := s.position
	for i := range waiting {
		waiting[i] = -1
	}
	for _, v := range lonely {
		hub := Arc{To: l.Size()}
		for _, a := range l.Row(v) {
			if a.Weight > hub.Weight {
				hub = a
			}
		}
		if other := waiting[hub.To]; other >= 0 && l.size[v]+l.size[other] <= largest {
			s.mate[v], s.mate[other], waiting[hub.To] = other, v, -1
			pairs++
		} else {
			waiting[hub.To] = v
		}
	}
	return pairs
}
