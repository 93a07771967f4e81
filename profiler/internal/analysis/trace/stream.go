package trace

import "commlens/profiler/format"

// Each visits the entry to and the exit from every call of every rank, in the
// order of time, and stops at visit's first error. A message's send is entered
// before its receive ends, its receive before a synchronous send ends, and the
// members that a collective depends on before it ends.
func (t *Traces) Each(visit func(Event) error) (Matching, error) {
	// Holding one rank back can make another's messages early in turn.
	const chain = 16
	return t.each("following calls", chain*t.Alignment.worstNs, visit)
}

type stream struct {
	matcher
	feeds queue[*rankFeed]
	// patience is how long an exit is held back for the entries that it depends on.
	patience int64
	now      int64
}

func (t *Traces) each(label string, patience int64, visit func(Event) error) (Matching, error) {
	bar := t.StartPass(label)
	defer bar.Stop()
	s := &stream{patience: patience}
	s.matcher = newMatcher(t.Ranks, s.release)
	s.feeds.before, s.feeds.moved = dueBefore, func(f *rankFeed, position int) { f.position = position }
	for _, rank := range t.Present() {
		f, err := newFeed(rank)
		if err == nil {
			_, err = f.advance()
		}
		if err != nil {
			return Matching{}, err
		}
		s.feeds.push(f)
	}
	for f := s.feeds.first(); f != nil; f = s.feeds.first() {
		s.now = f.due
		if !s.apply(f) {
			continue
		}
		if err := visit(f.next); err != nil {
			return Matching{}, err
		}
		if f.next.IsExit {
			bar.Add(1)
		}
		more, err := f.advance()
		switch {
		case err != nil:
			return Matching{}, err
		case more:
			s.feeds.fix(f.position)
		default:
			s.remove(f)
		}
	}
	return s.result(), nil
}

// dueBefore lets a rank that is held back go last among equals.
func dueBefore(a, b *rankFeed) bool {
	switch {
	case a.due != b.due:
		return a.due < b.due
	case a.held != b.held:
		return b.held
	}
	return a.Header.Rank < b.Header.Rank
}

// apply makes a rank's next event happen, unless it has to be held back.
func (s *stream) apply(f *rankFeed) bool {
	call := f.next.Call
	if !f.next.IsExit {
		call.Enter, f.floor = s.now, s.now
		s.enter(f, call)
		return true
	}
	if !f.held {
		s.link(f, call)
		f.held = s.await(f, call)
		if f.held {
			f.due += s.patience
			s.feeds.fix(f.position)
			return false
		}
	}
	call.Exit, f.floor, f.held = s.now, s.now, false
	s.leave(f, call)
	return true
}

// release lets a rank that was held back try its exit again.
func (s *stream) release(f *rankFeed) {
	if f.held {
		f.due, f.held = s.now, false
		s.feeds.fix(f.position)
	}
}

func (s *stream) remove(f *rankFeed) {
	f.due = -1 << 63 // a release may have put another rank in front
	s.feeds.fix(f.position)
	s.feeds.pop()
	if f.End != format.TraceComplete {
		s.stop(f.Header.Rank)
	}
}
