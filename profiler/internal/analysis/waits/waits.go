package waits

import (
	"math"

	"commlens/profiler/calls"
	"commlens/profiler/format"
	"commlens/profiler/internal/analysis/trace"
	"commlens/profiler/symbol"
)

// stamp is how a thread got to a moment: in the run, and in each replay.
type stamp struct {
	chain  *segment // nil for no stamp
	clocks clocks
	rank   int
	call   *place // that it entered then
	burst  int32  // the computation before that
}

// exchange holds the entries of a message's two sides.
type exchange struct{ send, receive stamp }

// gathering holds the entries to a collective so far. The latest has the latest
// clocks of all.
type gathering struct{ root, latest stamp }

type analysis struct {
	*cast
	chains
	blamer
	begin  int64
	origin *segment

	messages    map[*trace.Message]*exchange
	collectives map[*trace.Collective]*gathering

	budgets  []Budget // by rank, in nanoseconds
	states   map[stateKey]*stateSums
	caused   map[work]float64
	indirect map[int32]float64 // by activity
}

type stateKey struct {
	kind          Kind
	rank, culprit int
	at            *place
}

type stateSums struct {
	ns, longest, polling int64
	count                uint64
	lateCalls            leaders[*place]
	preceding            leaders[int32]
	roots                leaders[work]
}

// Analyse explains the waiting in a run's traces.
func Analyse(traces *trace.Traces, symbols *symbol.Resolver) (*Result, error) {
	catalogue := newCatalogue(traces, symbols)
	measured, err := measureLoads(catalogue)
	if err != nil {
		return nil, err
	}
	a := &analysis{
		begin: math.MaxInt64, messages: map[*trace.Message]*exchange{}, collectives: map[*trace.Collective]*gathering{},
		budgets: make([]Budget, len(traces.Ranks)), states: map[stateKey]*stateSums{}, caused: map[work]float64{}, indirect: map[int32]float64{},
	}
	for _, rank := range traces.Present() {
		a.begin = min(a.begin, rank.Begin())
	}
	a.origin = &segment{stretch: stretch{end: a.begin}}
	a.cast = newCast(catalogue, func(t, first *thread) {
		t.loads = measured.threads[t.rank][t.number].loads
		a.start(t, first)
	})
	matching, err := traces.Each(a.visit)
	if err != nil {
		return nil, err
	}
	return a.result(matching), nil
}

func (a *analysis) start(t, first *thread) {
	if first != nil {
		t.stamp = first.stamp
		return
	}
	t.stamp = stamp{chain: a.origin, rank: t.rank}
	a.spend(&t.stamp, t.after.inside, t.since)
	t.stamp.clocks.pass(t.since - a.begin)
}

// spend extends a stamp's chain to a moment.
func (a *analysis) spend(s *stamp, activity int32, until int64) {
	s.chain = a.extend(s.chain, work{int32(s.rank), activity}, until)
}

func (a *analysis) visit(e trace.Event) error {
	switch t, role := a.sort(e); role {
	case entry:
		a.arrive(t, a.place(e.Call), e.Enter, finds(e.Call))
		a.publish(e.Call, &t.stamp)
	case inner:
		s := t.stamp
		s.call = a.place(e.Call)
		a.spend(&s, s.call.inside, e.Enter)
		a.publish(e.Call, &s)
	case exit:
		a.leave(t, e.Call)
	}
	if e.IsExit {
		a.forget(e.Call)
	}
	if a.overgrown() {
		a.prune(a.tips)
	}
	return nil
}

// finds reports whether a call can be what the polls before it were waiting for.
func finds(call *trace.Call) bool {
	return len(call.Parts) > 0 && (call.Parts[0].Kind == format.PartComplete || call.Parts[0].Kind == format.PartProbe)
}

// arrive ends a thread's burst. If polls led up to the call, they become part of it.
func (a *analysis) arrive(t *thread, at *place, moment int64, polledFor bool) {
	b, s := a.endBurst(t, at, moment), &t.stamp
	s.call, s.burst = at, b.activity
	a.spend(s, b.activity, moment-b.idleNs)
	s.clocks.compute(b.ns, t.loads[b.activity])
	if b.idleNs > 0 && !polledFor {
		a.communicate(t, t.poll, moment)
	}
}

// communicate spends a thread's time in a call, with nobody left to wait for.
func (a *analysis) communicate(t *thread, in *place, until int64) {
	ns := max(until-t.stamp.chain.end, 0)
	a.spend(&t.stamp, in.inside, until)
	t.stamp.clocks.communicate(ns, in.opaque)
	t.inCalls += ns
	if in.opaque {
		a.budgets[t.rank].Unexplained += float64(ns)
	} else {
		a.budgets[t.rank].Transfer += float64(ns)
	}
}

// publish leaves the stamp of an entry where the call's partners will find it.
func (a *analysis) publish(call *trace.Call, s *stamp) {
	for i := range call.Parts {
		switch part := &call.Parts[i]; {
		case part.Message != nil:
			x := a.messages[part.Message]
			if x == nil {
				x = new(exchange)
				a.messages[part.Message] = x
			}
			if part.Kind == format.PartSend {
				x.send = *s
			} else {
				x.receive = *s
			}
		case part.Collective != nil:
			g := a.collectives[part.Collective]
			if g == nil {
				g = new(gathering)
				a.collectives[part.Collective] = g
			}
			if part.Collective.Root == part {
				g.root = *s
			}
			before := g.latest.clocks
			g.latest = *s
			g.latest.clocks.await(&before)
		}
	}
}

func (a *analysis) forget(call *trace.Call) {
	for i := range call.Parts {
		if part := &call.Parts[i]; part.Message != nil && part.Message.Done {
			delete(a.messages, part.Message)
		} else if part.Collective != nil && part.Collective.Done {
			delete(a.collectives, part.Collective)
		}
	}
}

// tips yields every chain that can still be looked at or extended.
func (a *analysis) tips(yield func(*segment) bool) {
	give := func(stamps ...*stamp) {
		for _, s := range stamps {
			if s.chain != nil {
				yield(s.chain)
			}
		}
	}
	for _, threads := range a.threads {
		for _, t := range threads {
			if t != nil {
				give(&t.stamp)
			}
		}
	}
	for _, x := range a.messages {
		give(&x.send, &x.receive)
	}
	for _, g := range a.collectives {
		give(&g.root, &g.latest)
	}
}

// arrival is the last of some partners to arrive.
type arrival struct {
	*stamp
	kind Kind
}

func (last *arrival) consider(s *stamp, kind Kind) {
	if s.chain != nil && (last.stamp == nil || s.chain.end > last.chain.end) {
		*last = arrival{s, kind}
	}
}

// leave ends a call. It waited first for the partners that it cannot do without,
// and then for those that evidently held it up, since they came while it lasted.
func (a *analysis) leave(t *thread, call *trace.Call) {
	var needed, evident arrival
	need := func(s *stamp, kind Kind) {
		needed.consider(s, kind)
		t.stamp.clocks.await(&s.clocks)
	}
	for i := range call.Parts {
		part := &call.Parts[i]
		if x := a.messages[part.Message]; x != nil && part.Receives() {
			need(&x.send, LateSender)
		} else if x != nil && part.AwaitsReceive() {
			need(&x.receive, LateReceiver)
		} else if x != nil && part.Ends() {
			if part.Origin().Facts.SendMode != calls.Buffered {
				evident.consider(&x.receive, LateReceiver)
			}
		} else if g := a.collectives[part.Collective]; g != nil && part.Ends() {
			switch part.Needs() {
			case trace.NeedsAll:
				need(&g.latest, AtCollective)
			case trace.NeedsRoot:
				need(&g.root, AtCollective)
			}
			evident.consider(&g.latest, AtCollective)
		}
	}
	at := a.place(call)
	if needed.stamp != nil {
		a.wait(t, call, at, needed)
	}
	if evident.stamp != nil && evident.chain.end < call.Exit {
		a.wait(t, call, at, evident)
	}
	a.communicate(t, at, call.Exit)
	t.beginBurst(at, call.Exit)
}

// wait records a thread's waiting for a partner, if any, and makes it go on from
// the partner's chain.
func (a *analysis) wait(t *thread, call *trace.Call, at *place, partner arrival) {
	own := t.stamp.chain
	ns := partner.chain.end - own.end
	if ns <= 0 {
		return
	}
	key := stateKey{partner.kind, t.rank, partner.rank, at}
	sums := a.states[key]
	if sums == nil {
		sums = new(stateSums)
		a.states[key] = sums
	}
	sums.ns, sums.count, sums.longest = sums.ns+ns, sums.count+1, max(sums.longest, ns)
	sums.polling += min(max(call.Enter-own.end, 0), ns)
	sums.lateCalls.add(partner.call, float64(ns))
	preceding := blame{work: work{activity: partner.burst}}
	for _, part := range a.explain(own, partner.chain, partner.rank, len(a.activities)) {
		a.caused[part.work] += part.ns
		sums.roots.add(part.work, part.ns)
		if !part.direct {
			a.indirect[part.activity] += part.ns
		} else if part.ns > preceding.ns {
			preceding = part
		}
	}
	sums.preceding.add(preceding.activity, float64(ns))

	t.inCalls += ns
	t.stamp.chain = partner.chain
	t.stamp.clocks.await(&partner.clocks)
}
