package rank

import (
	"unsafe"

	"commlens/profiler/rank/event"
	"commlens/profiler/rank/internal/track"
)

// take consumes a thread's records up to a tick: in runs where they are like
// earlier ones, and otherwise one by one.
func (r *recorder) take(t *thread, until uint64) {
	first := t.next
	for t.next != t.head {
		length := min(t.head-t.next, t.ring.Mask+1-t.next&t.ring.Mask)
		records := unsafe.Slice(t.ring.At(t.next), length)
		count, uncached := 0, false
		if track.CanRun(&records[0]) && r.isOrdinary(t) {
			settled := records
			if records[length-1].Op == event.Repeats && t.next+length == t.head {
				settled = records[:length-1]
			}
			count, uncached = r.takeRun(t, settled, until)
			t.next += uint64(count)
		}
		if count < len(records) {
			e := &records[count]
			if e.Exit > until {
				break
			}
			r.takeOne(t, e)
			if site := t.call.Site; uncached && !site.Lifecycle && site.Region == t.region.index {
				r.tracker.CacheRoute(site, e)
			}
			t.next++
		}
	}
	r.records += t.next - first
}

// isOrdinary reports whether a thread's next call only has to be added up.
func (r *recorder) isOrdinary(t *thread) bool {
	return r.life.measuring && t.call.Counted && len(t.paths)+len(t.counters) == 0 && (r.trace == nil || r.memory.runtime == nil)
}

// takeRun takes the leading records that lie in the timeline's present bin and
// overlap no other thread's. It returns how many, and whether the route of the next
// has yet to be cached.
func (r *recorder) takeRun(t *thread, records []event.Event, until uint64) (count int, uncached bool) {
	run := track.Run{
		Region: t.region.index, Bins: r.durationBins, Site: t.call.Site,
		Start: max(r.timeline.Start, r.life.since, r.overlap.lastExit), End: min(r.timeline.End-1, until),
	}
	count = r.tracker.TakeRun(records, &run)
	r.noteTargets(records[:count], true)
	t.call.Site = run.Site
	if run.LastTick != 0 {
		t.last, t.lastTick = r.sites.list[run.LastSite], run.LastTick
		t.commTicks += run.CommTicks
		r.timeline.Now.CommTicks += run.CommTicks
		r.overlap.lastExit = max(r.overlap.lastExit, run.LastTick)
	}
	return count, run.Uncached
}
