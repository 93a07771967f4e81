package profiler

import (
	"slices"
	"unsafe"

	"commlens/profiler/event"
	"commlens/profiler/stats"
	"commlens/profiler/track"
)

// This file is the Go half of the cost of a call. It takes runs of ordinary
// records in two short loops, rather than one long one, here and in package
// track. They make no call, and so keep their state in registers.

// take consumes a thread's records up to a tick.
func (r *recorder) take(t *thread, until uint64) {
	var sites [track.RunLength]*stats.Site
	first := t.next
	for t.next != t.head {
		length := min(t.head-t.next, t.ring.Mask+1-t.next&t.ring.Mask, track.RunLength)
		records := unsafe.Slice(t.ring.At(t.next), length)
		count := r.timeOrdinary(t, records, sites[:length], until)
		if count > 0 {
			r.tracker.Transfers(records[:count], sites[:count])
			r.noteTargets(records[:count], true)
			r.noteRun(t, records[:count], sites[:count])
			t.next += uint64(count)
		}
		if count < len(records) {
			if records[count].Exit > until {
				break
			}
			r.takeOne(t, &records[count])
			t.next++
		}
	}
	r.records += t.next - first
}

// timeOrdinary counts and times the leading records that change nothing but
// totals, and notes the site of each. It returns how many there were.
func (r *recorder) timeOrdinary(t *thread, records []event.Event, sites []*stats.Site, until uint64) (count int) {
	if !r.life.measuring || len(t.paths)+len(t.counters) > 0 || !t.call.Counted || r.trace != nil && r.memory.runtime != nil {
		return 0
	}
	site, previous, rate := t.call.Site, &t.region.entry, r.firstRate
	start, end := max(r.timeline.Start, r.life.since), min(r.timeline.End-1, until)
	commTicks := uint64(0)
	for sites = sites[:len(records)]; count < len(records); count++ {
		e := &records[count]
		if e.Op > event.LastTransfer || e.Exit > end {
			break
		}
		if e.Flags&(event.Continued|event.Nested|event.Failed) == 0 {
			key := siteKey(e)
			if site = previous.Next; site == nil || site.Key != key {
				if site = t.region.sites.Get(key); site == nil || site.Lifecycle || site.Region != t.region.index {
					break
				}
				site.Key, previous.Next = key, site
			}
			if e.Enter < start || e.Enter > e.Exit {
				break
			}
			previous = site
			site.Time(e.Exit-e.Enter, rate)
			if site.Communicates {
				commTicks += e.Exit - e.Enter
			}
		} else if e.Flags&event.Continued == 0 {
			break
		}
		sites[count] = site
	}
	t.commTicks += commTicks
	r.timeline.Now.CommTicks += commTicks
	return count
}

// noteRun brings a thread's state to the end of a run.
func (r *recorder) noteRun(t *thread, records []event.Event, sites []*stats.Site) {
	t.call = track.Call{Site: sites[len(sites)-1], Counted: true}
	// Only its first call can have begun before another thread's last ended.
	for i, site := range sites {
		if site.Communicates && records[i].Flags&event.Continued == 0 {
			r.overlap.add(records[i].Enter, records[i].Exit)
			break
		}
	}
	for i, site := range slices.Backward(sites) {
		if site.Communicates {
			t.last, t.lastTick = site, records[i].Exit
			r.overlap.lastExit = max(r.overlap.lastExit, t.lastTick)
			break
		}
	}
}
