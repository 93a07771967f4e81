package track

import (
	"commlens/profiler/event"
	"commlens/profiler/format"
	"commlens/profiler/stats"
)

// RunLength is the most records that Transfers takes at once.
const RunLength = 128

// Transfers takes counted records up to event.LastTransfer, each with its site.
// The result is that of Apply on each.
func (t *Tracker) Transfers(records []event.Event, sites []*stats.Site) {
	for len(records) > 0 {
		done := 0
		if t.trace == nil {
			done = t.common(records, sites, nil)
		} else if records[0].Op != event.Empty && t.trace.Ready(&records[0]) {
			done = t.common(records, sites, &t.steps)
			t.trace.Steps(t.steps[:done])
		}
		if done == len(records) {
			return
		}
		t.transfer(Call{sites[done], true}, &records[done])
		records, sites = records[done+1:], sites[done+1:]
	}
}

// common takes the leading records that need no allocation, no search and no
// special case, and returns how many there were. It repeats that much of transfer
// because a loop without a call in it takes half the time. With steps, it also
// describes each record for the trace.
func (t *Tracker) common(records []event.Event, sites []*stats.Site, steps *[RunLength]format.TraceStep) int {
	sites = sites[:len(records)]
	for i := range records {
		e, site := &records[i], sites[i]
		var step *format.TraceStep
		if steps != nil {
			step = &steps[uint(i)%RunLength]
			step.Site, step.Enter, step.Exit, step.HasPart = site.Index, e.Enter, e.Exit, e.Op != event.Call
			if e.Flags&event.Continued != 0 {
				step.Site = format.None
			}
		}
		switch {
		case e.Op-event.Send <= event.Get-event.Send:
			to, known := t.route(e)
			if !known || e.Flags&^(event.Continued|event.Posted) != 0 || e.Op == event.Collective && (e.Flags != 0 || to.totals == nil || to.totals.function != site.Function) {
				return i
			}
			if step != nil {
				if step.Comm = to.traced; step.Comm == nil {
					return i
				}
				step.Kind, step.Request, step.Peer, step.Bytes, step.Detail = partKinds[e.Op], 0, to.world, e.Bytes, e.Detail
			}
			if e.Flags&event.Posted != 0 {
				place, r := t.requests.byHandle.Find(e.Request), t.requests.spare
				if place == nil || r == nil || *place != nil && (*place).depth >= mostSharing {
					return i
				}
				t.requests.push(place, r)
				r.begin(Call{site, true}, e, to)
				if step != nil {
					t.requestNumber++
					r.number, step.Request = t.requestNumber, t.requestNumber
				}
				if e.Op == event.Receive {
					continue
				}
			}
			switch {
			case e.Op == event.Collective:
				to.comm.sequence++
				to.totals.add(e.Exit-e.Enter, e.Bytes, e.Detail)
				site.Collect(&t.timeline.Now, e.Bytes, e.Detail)
			case to.peer == nil:
			case e.Op == event.Send:
				t.give(site, &to.peer.Sent, e.Bytes)
			case e.Op == event.Receive:
				t.obtain(site, &to.peer.Received, e.Bytes)
			case e.Op == event.Put:
				t.give(site, &to.peer.Put, e.Bytes)
			default:
				t.obtain(site, &to.peer.Got, e.Bytes)
			}

		case e.Op == event.Complete:
			link := t.requests.byHandle.Find(e.Request)
			if link == nil || *link == nil {
				return i
			}
			r := *link
			if r.made > e.Enter || !r.active || !r.counted || r.flags&^event.Continued != event.Posted || r.op > event.Receive || r.totals == nil {
				return i
			}
			peer, bytes, tag := format.NoRank, uint64(0), uint64(0)
			if r.op == event.Receive {
				peer, bytes, tag = r.totals.Rank, min(e.Bytes, r.bytes), e.Detail
				t.obtain(r.site, &r.totals.Received, bytes)
			}
			if step != nil {
				step.Kind, step.Request, step.Peer, step.Bytes, step.Detail = format.PartComplete, r.number, peer, bytes, tag
			}
			t.requests.remove(link)

		case e.Op == event.Empty && step == nil:
			site.EmptyPolls++
		case e.Op != event.Call:
			return i
		}
	}
	return len(records)
}
