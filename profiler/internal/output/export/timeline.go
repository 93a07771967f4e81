package export

import (
	"fmt"
	"math"
	"slices"

	"commlens/profiler/calls"
	"commlens/profiler/format"
	"commlens/profiler/internal/analysis/trace"
	"commlens/profiler/run"
	"commlens/profiler/symbol"
)

// spanKind says what a thread was doing.
type spanKind int

const (
	spanCall spanKind = iota
	spanRegion
	// spanRest takes no time, and holds the last parts of the call before it.
	spanRest
	// spanUnfinished is the call that a rank was in when it last saved its profile.
	spanUnfinished
)

// span is a stretch of one thread's time. A thread's spans nest.
type span struct {
	kind         spanKind
	rank, thread int
	name         string
	class        format.Class // empty for a region
	facts        calls.Facts
	site         *symbol.Site // nil for a region
	region       int          // the one that it is, or lies in
	call         *trace.Call  // of a spanCall or spanRest
	begin        int64
	// A span is cut where the window's edge falls in it, or where one around it
	// ends. It goes on in another piece, or not at all.
	cutBegin, cutEnd bool
}

// entered returns the parts of a call whose entry this piece holds.
func (s *span) entered() []trace.Part {
	if s.call == nil || s.cutBegin {
		return nil
	}
	return s.call.Parts
}

// left returns the parts of a call whose exit this piece holds.
func (s *span) left() []trace.Part {
	if s.call == nil || s.cutEnd {
		return nil
	}
	return s.call.Parts
}

// totals returns how many calls begin in a span that ends at a moment, and the
// time inside them. The polls of a run are taken to be evenly spread.
func (s *span) totals(end int64) (count, ns uint64) {
	count, ns = 1, uint64(end-s.begin)
	if s.call != nil && s.call.Polls > 0 {
		if !s.cutBegin && !s.cutEnd {
			return s.call.Polls, s.call.PollNs
		}
		share := min(float64(ns)/float64(max(s.call.Exit-s.call.Enter, 1)), 1)
		return uint64(math.Round(share * float64(s.call.Polls))), uint64(share * float64(s.call.PollNs))
	}
	if s.cutBegin || s.kind == spanRest {
		count = 0
	}
	return count, ns
}

// heapLevel is how much of a pool a rank holds from a moment on.
type heapLevel struct {
	rank, thread int
	pool         format.Pool
	bytes        uint64
}

func poolName(pool format.Pool) string {
	names := map[format.Pool]string{format.PoolSymmetric: "symmetric heap", format.PoolMPI: "MPI memory",
		format.PoolRuntime: "runtime memory"}
	if name, ok := names[pool]; ok {
		return name
	}
	return fmt.Sprintf("pool %d", pool)
}

// timelineWriter takes each thread's spans in the order of time.
type timelineWriter interface {
	begin(s *span)
	end(s *span, at int64)
	heap(level heapLevel, at int64)
	// failure returns the first error in writing.
	failure() error
}

// timeline turns events into spans that nest and lie within the window.
type timeline struct {
	*Export
	out   timelineWriter
	ranks []*rankLine // by world rank; nil for one that is not wanted
	spans uint64
}

type rankLine struct {
	*trace.Rank
	threads []*threadLine
	sites   map[int]*symbol.Site
	heaps   []heapLevel // as they were before the window
	last    int64
}

type threadLine struct {
	rank     *rankLine
	number   int
	open     []*span
	previous *span // the latest call that ended
	last     int64
	inWindow bool
}

// timeline writes the spans of all the traced ranks.
func (e *Export) timeline(out timelineWriter) error {
	spans, err := e.timelineOf(e.traced, out)
	if err == nil && spans == 0 {
		return e.emptyWindow()
	}
	return err
}

func (e *Export) emptyWindow() error {
	var last int64
	for _, rank := range e.traced {
		last = max(last, e.traces.Ranks[rank].Finish())
	}
	return fmt.Errorf("the selected ranks have no call or region in the time window; their traces go from 0 to %.6f s",
		float64(last)/1e9)
}

// timelineOf writes the spans of some ranks, and counts them.
func (e *Export) timelineOf(ranks []int, out timelineWriter) (uint64, error) {
	l := &timeline{Export: e, out: out, ranks: make([]*rankLine, e.run.WorldSize)}
	for _, rank := range ranks {
		l.ranks[rank] = &rankLine{Rank: e.traces.Ranks[rank], sites: map[int]*symbol.Site{}}
	}
	err := e.eachEvent(func(event trace.Event) error {
		at := max(event.Time(), 0)
		if at >= e.Window.To {
			return errEnough
		}
		if rank := l.ranks[event.Rank]; rank != nil {
			l.add(rank.thread(event.Thread), event, at)
		}
		return out.failure()
	})
	if err != nil {
		return 0, err
	}
	for _, rank := range ranks {
		l.finish(l.ranks[rank])
	}
	return l.spans, out.failure()
}

func (r *rankLine) thread(number int) *threadLine {
	for len(r.threads) <= number {
		r.threads = append(r.threads, &threadLine{rank: r, number: len(r.threads)})
	}
	return r.threads[number]
}

func (l *timeline) add(t *threadLine, event trace.Event, at int64) {
	l.advance(t, at)
	call := event.Call
	if !event.IsExit {
		if s := l.spanOf(t, call); s != nil {
			l.push(t, s)
		}
		return
	}
	for i := range call.Parts {
		if part := &call.Parts[i]; part.Kind == format.PartAllocate || part.Kind == format.PartFree {
			l.setHeap(t, heapLevel{call.Rank, call.Thread, part.Pool, part.Obtained})
		}
	}
	if s := l.pop(t, func(s *span) bool { return s.call == call }); s != nil {
		t.previous = s
	}
	for i := range call.Parts {
		switch part := &call.Parts[i]; part.Kind {
		case format.PartRegionBegin:
			l.push(t, &span{kind: spanRegion, name: t.rank.Definitions.Regions[part.Region].Name, region: part.Region})
		case format.PartRegionEnd:
			l.pop(t, func(s *span) bool { return s.kind == spanRegion && s.region == part.Region })
		}
	}
}

func (l *timeline) spanOf(t *threadLine, call *trace.Call) *span {
	if call.Site == format.None {
		if t.previous == nil || !slices.ContainsFunc(call.Parts,
			func(p trace.Part) bool { return p.Kind <= format.PartAbandon }) {
			return nil
		}
		return &span{kind: spanRest, name: t.previous.name, class: t.previous.class, site: t.previous.site,
			region: t.previous.region, call: call}
	}
	rank := t.rank
	site := rank.sites[call.Site]
	if site == nil {
		site = l.symbols.Site(rank.Definitions, call.Site)
		rank.sites[call.Site] = site
	}
	return &span{
		name: call.Function.Name, class: call.Function.Class, facts: call.Facts,
		site: site, region: rank.Definitions.Sites[call.Site].Region, call: call,
	}
}

// advance moves a thread on to a moment. When that brings it into the window,
// what it is already in begins at the window's edge.
func (l *timeline) advance(t *threadLine, to int64) {
	t.last, t.rank.last = max(t.last, to), max(t.rank.last, to)
	if t.inWindow || to < l.Window.From {
		return
	}
	t.inWindow = true
	for _, level := range t.rank.heaps {
		level.thread = t.number
		l.out.heap(level, l.Window.From)
	}
	t.rank.heaps = nil
	for _, s := range t.open {
		s.begin, s.cutBegin = l.Window.From, true
		l.spans++
		l.out.begin(s)
	}
}

func (l *timeline) setHeap(t *threadLine, level heapLevel) {
	if t.inWindow {
		l.out.heap(level, t.last)
		return
	}
	t.rank.heaps = append(slices.DeleteFunc(t.rank.heaps, func(h heapLevel) bool { return h.pool == level.pool }), level)
}

func (l *timeline) push(t *threadLine, s *span) {
	s.rank, s.thread, s.begin = t.rank.Header.Rank, t.number, t.last
	t.open = append(t.open, s)
	if t.inWindow {
		l.spans++
		l.out.begin(s)
	}
}

// pop ends the innermost span that fits. Any within it, such as a region that a
// callback left open, are cut and go on.
func (l *timeline) pop(t *threadLine, fits func(*span) bool) *span {
	for depth, s := range slices.Backward(t.open) {
		if !fits(s) {
			continue
		}
		within := slices.Clone(t.open[depth+1:])
		for _, inner := range within {
			inner.cutEnd = true
		}
		l.unwind(t, depth)
		for _, inner := range within {
			inner.cutBegin, inner.cutEnd = true, false
			l.push(t, inner)
		}
		return s
	}
	return nil
}

func (l *timeline) unwind(t *threadLine, depth int) {
	for _, s := range slices.Backward(t.open[depth:]) {
		if t.inWindow {
			l.out.end(s, t.last)
		}
	}
	t.open = t.open[:depth]
}

// finish ends what a rank is still in, where its trace or the window ends.
func (l *timeline) finish(rank *rankLine) {
	end := max(rank.Finish(), rank.last)
	if rank.End == format.TraceCut {
		end = max(end, l.addUnfinished(rank))
	}
	for _, t := range rank.threads {
		if slices.ContainsFunc(t.open, func(s *span) bool { return s.call != nil }) {
			end = l.Window.To
		}
	}
	for _, t := range rank.threads {
		l.advance(t, min(end, l.Window.To))
		for _, s := range t.open {
			s.cutEnd = true
		}
		l.unwind(t, 0)
	}
}

// addUnfinished begins the calls that never returned, which only the profile
// knows of, and returns the moment up to which they are known to have lasted.
func (l *timeline) addUnfinished(rank *rankLine) (until int64) {
	p, err := l.profileOf(rank.Header.Rank)
	if err != nil || slices.ContainsFunc(l.traces.Coverage.BadFiles, func(f run.BadFile) bool { return f.Rank == p.Rank }) {
		return 0
	}
	saved := rank.Clock.At(p.Times.SavedNs)
	for number, thread := range p.Threads {
		if thread.InFlight == nil {
			continue
		}
		t, since := rank.thread(number), rank.Clock.At(thread.InFlight.SinceNs)
		// The trace can be newer than the profile, and then has the call itself.
		if t.last > since+(saved-since)/2 || since >= l.Window.To ||
			slices.ContainsFunc(t.open, func(s *span) bool { return s.call != nil }) {
			continue
		}
		site := p.Sites[thread.InFlight.Site]
		function := p.Functions[site.Function]
		if site.Region >= len(rank.Definitions.Regions) {
			site.Region = 0
		}
		l.advance(t, since)
		l.push(t, &span{
			kind: spanUnfinished, name: function.Name, class: function.Class, facts: calls.Lookup(function.Name).Facts,
			site: l.symbols.Site(p, thread.InFlight.Site), region: site.Region,
		})
		until = saved
	}
	return until
}
