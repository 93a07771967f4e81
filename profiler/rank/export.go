package rank

import (
	"slices"
	"sync/atomic"

	"commlens/profiler/format"
	"commlens/profiler/rank/event"
	"commlens/profiler/rank/internal/stats"
	"commlens/profiler/rank/internal/track"
)

// callInFlight is what a thread was doing when the worker looked.
type callInFlight struct {
	call    event.Event
	site    *stats.Site // nil if it was in no call
	awaited []uint64
}

// peek reads the record that a thread is filling. The thread does not stop for
// this, so what is read counts only if the record is still the same afterwards.
func (r *recorder) peek(t *thread) callInFlight {
	head := atomic.LoadUint64(&t.ring.Head)
	slot := t.ring.At(head)
	enter := atomic.LoadUint64(&slot.Enter)
	seen := callInFlight{call: *slot}
	seen.awaited = slices.Clone(t.ring.Awaited[:min(atomic.LoadUint64(&t.ring.AwaitedCount), event.MaxAwaited)])
	inFlight := atomic.LoadUint64(&slot.Exit) < enter && atomic.LoadUint64(&slot.Enter) == enter
	if inFlight && seen.call.Flags&event.Continued == 0 && atomic.LoadUint64(&t.ring.Head) == head {
		seen.site = r.site(t.region, &seen.call, t.pathOf(&seen.call))
		r.tracker.Prepare(&seen.call)
	}
	return seen
}

// exportState is the recorder's state, brought up to the moment of a save.
type exportState struct {
	rate     stats.Rate
	start    uint64 // the rank's first tick
	now, end uint64 // a thread may have gone on since now was read, up to end
	inFlight []callInFlight
	life     lifecycle
}

// moment returns the nanoseconds from the rank's start to a tick.
func (s *exportState) moment(tick uint64) uint64 {
	return s.rate.Ns(min(max(tick, s.start), s.now) - s.start)
}

func (r *recorder) stateAt(now event.Clock) *exportState {
	s := &exportState{rate: rateAt(r.shared, now), start: r.shared.Start.Ticks, now: now.Ticks, end: now.Ticks}
	for _, t := range r.threads {
		s.inFlight = append(s.inFlight, r.peek(t))
		s.end = max(s.end, t.lastTick)
	}
	r.prepareMemory()
	s.life = r.life
	s.life.reach(s.end)
	return s
}

// export returns a profile that shares nothing changeable with the recorder.
func (r *recorder) export(now event.Clock) *format.Profile {
	s := r.stateAt(now)
	life, rate := &s.life, s.rate
	p := &format.Profile{
		Process: format.Process{Libraries: slices.Clone(life.libraries)},
		Times: format.Times{
			SavedNs: s.moment(now.Ticks), BeginNs: s.moment(life.begin),
			InitNs: rate.Ns(life.initTicks), FinalizeNs: rate.Ns(life.finalizeTicks),
			WallNs: rate.Ns(life.wall), PausedNs: rate.Ns(life.idle),
		},
		Functions: slices.Clone(r.sites.functions),
		Modules:   slices.Clone(r.sites.modules.List),
		Regions:   r.exportRegions(rate, s.end),
		Variables: slices.Clone(r.variables),
		Gaps:      slices.Clone(r.gaps),
	}
	r.exportSites(p, s)
	r.exportMemory(p, rate)
	timeline := r.timeline
	timeline.Reach(s.end)
	r.exportThreads(p, s, &timeline, r.tracker.Export(p, rate, s.moment))
	p.Timeline = timeline.Export(rate)
	return p
}

func (r *recorder) exportSites(p *format.Profile, s *exportState) {
	p.Sites = make([]format.Site, len(r.sites.list))
	for i, site := range r.sites.list {
		if site == s.life.finalizing { // it may never return, and counts all the same
			begun, since := *site, s.life.finalizingSince
			begun.Time(r.durationBins, max(s.end, since)-since)
			site = &begun
		}
		p.Sites[i] = site.Export(s.rate)
		p.Times.CostNs += s.rate.Ns(p.Sites[i].Count * r.shared.CallTicks)
	}
}

// exportThreads adds the threads, and the time in communication with their calls in flight.
func (r *recorder) exportThreads(p *format.Profile, s *exportState, timeline *stats.Timeline, view track.View) {
	life, overlap, allTicks := &s.life, r.overlap, uint64(0)
	for i, t := range r.threads {
		out := format.Thread{LastSite: format.None, LastNs: s.moment(t.lastTick)}
		ticks, seen, current := t.commTicks, s.inFlight[i], t.last
		if t.last != nil {
			out.LastSite = t.last.Index
		}
		if seen.site == nil && life.finalizing != nil && t.call.Site == life.finalizing {
			seen.site, seen.call = life.finalizing, event.Event{Enter: life.finalizingSince} // it waits for this save
		}
		if seen.site != nil {
			current = seen.site
			out.InFlight = new(view.InFlight(seen.site, &seen.call))
			enter := max(seen.call.Enter, r.life.since)
			if seen.site.Communicates && life.running && enter < s.end {
				ticks += s.end - enter
				overlap.add(enter, s.end)
				timeline.Communicate(enter, s.end)
			}
		}
		if current != nil && current.Class == format.ClassCompletion {
			out.Awaited = view.Awaited(seen.awaited)
		}
		allTicks += ticks
		out.CommNs = min(s.rate.Ns(ticks), p.Times.WallNs)
		p.Times.CommNs = max(p.Times.CommNs, out.CommNs)
		p.Threads = append(p.Threads, out)
	}
	p.Times.CommNs = min(max(p.Times.CommNs, s.rate.Ns(allTicks-overlap.ticks)), p.Times.WallNs)
}
