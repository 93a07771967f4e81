package rank

import (
	"slices"
	"sync/atomic"

	"commlens/profiler/format"
	"commlens/profiler/rank/event"
	"commlens/profiler/rank/internal/stats"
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

// export returns a profile that shares nothing changeable with the recorder.
func (r *recorder) export(now event.Clock) *format.Profile {
	rate := rateAt(r.shared, now)
	moment := func(tick uint64) uint64 {
		return rate.Ns(min(max(tick, r.shared.Start.Ticks), now.Ticks) - r.shared.Start.Ticks)
	}
	inFlight := make([]callInFlight, len(r.threads))
	for i, t := range r.threads {
		inFlight[i] = r.peek(t)
	}

	// A thread may have gone on since now was read.
	end := now.Ticks
	for _, t := range r.threads {
		end = max(end, t.lastTick)
	}
	r.prepareMemory()
	life, timeline := r.life, r.timeline
	life.reach(end)
	timeline.Reach(end)
	p := &format.Profile{
		Process: format.Process{Libraries: slices.Clone(life.libraries)},
		Times: format.Times{
			SavedNs: moment(now.Ticks), BeginNs: moment(life.begin),
			InitNs: rate.Ns(life.initTicks), FinalizeNs: rate.Ns(life.finalizeTicks),
			WallNs: rate.Ns(life.wall), PausedNs: rate.Ns(life.idle),
		},
		Functions: slices.Clone(r.sites.functions),
		Modules:   slices.Clone(r.sites.modules.List),
		Regions:   r.exportRegions(rate, end),
		Sites:     make([]format.Site, len(r.sites.list)),
		Variables: slices.Clone(r.variables),
		Gaps:      slices.Clone(r.gaps),
	}
	for i, site := range r.sites.list {
		if site == life.finalizing { // it may never return, and counts all the same
			begun := *site
			begun.Time(r.durationBins, max(end, life.finalizingSince)-life.finalizingSince)
			site = &begun
		}
		p.Sites[i] = site.Export(rate)
		p.Times.CostNs += rate.Ns(p.Sites[i].Count * r.shared.CallTicks)
	}

	r.exportMemory(p, rate)
	view := r.tracker.Export(p, rate, moment)
	overlap, allTicks := r.overlap, uint64(0)
	for i, t := range r.threads {
		out := format.Thread{LastSite: format.None, LastNs: moment(t.lastTick)}
		ticks, seen, current := t.commTicks, inFlight[i], t.last
		if t.last != nil {
			out.LastSite = t.last.Index
		}
		if seen.site == nil && life.finalizing != nil && t.call.Site == life.finalizing {
			seen.site, seen.call = life.finalizing, event.Event{Enter: life.finalizingSince} // it waits for this save
		}
		if seen.site != nil {
			current = seen.site
			out.InFlight = new(view.InFlight(seen.site, &seen.call))
			if enter := max(seen.call.Enter, r.life.since); seen.site.Communicates && life.running && enter < end {
				ticks += end - enter
				overlap.add(enter, end)
				timeline.Communicate(enter, end)
			}
		}
		if current != nil && current.Class == format.ClassCompletion {
			out.Awaited = view.Awaited(seen.awaited)
		}
		allTicks += ticks
		out.CommNs = min(rate.Ns(ticks), p.Times.WallNs)
		p.Times.CommNs = max(p.Times.CommNs, out.CommNs)
		p.Threads = append(p.Threads, out)
	}
	p.Times.CommNs = min(max(p.Times.CommNs, rate.Ns(allTicks-overlap.ticks)), p.Times.WallNs)
	p.Timeline = timeline.Export(rate)
	return p
}
