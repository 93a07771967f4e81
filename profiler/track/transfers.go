package track

import (
	"cmp"
	"math"

	"commlens/profiler/event"
	"commlens/profiler/format"
	"commlens/profiler/stats"
)

const hasRequest = event.Posted | event.Persistent

// route remembers what a handle and a rank stand for.
type route struct {
	object uint64
	rank   int32
	comm   *communicator
	peer   *format.Peer // nil for a wildcard or no peer
	totals *collective  // of the latest collective
}

// route returns where the route of a record is kept, and whether it is there.
func (t *Tracker) route(e *event.Event) (*route, bool) {
	r := &t.routes[uint8(e.Object>>4^e.Object)+uint8(e.Peer)]
	return r, r.object == e.Object && r.rank == e.Peer
}

func (t *Tracker) findRoute(r *route, e *event.Event, c *communicator) {
	*r = route{object: e.Object, rank: e.Peer, comm: c}
	// An error handler can let a call to a rank that does not exist succeed.
	if e.Peer >= 0 && (e.Peer < c.peers.size || c.peers.size == 0) {
		r.peer = t.peer(c, e.Peer)
	}
}

// bind gives a handle a new meaning.
func (t *Tracker) bind(handle uint64, c *communicator) {
	*t.objects.Place(handle) = c
	t.forgetRoutes()
}

func (t *Tracker) forgetRoutes() {
	for i := range t.routes {
		t.routes[i].rank = math.MinInt32
	}
}

// peer returns the totals for a rank of a communicator.
func (t *Tracker) peer(c *communicator, rank int32) *format.Peer {
	world := c.peers.worldRank(rank)
	if peer := t.peers.Get(uint64(uint32(world))); peer != nil {
		return peer
	}
	peer := &format.Peer{Rank: int(world)}
	*t.peers.Place(uint64(uint32(world))) = peer
	return peer
}

// give and obtain leave the size to the caller, which keeps them small enough to
// be inlined.
func (t *Tracker) give(site *stats.Site, traffic *format.Traffic, bytes uint64) {
	traffic.Messages++
	traffic.Bytes += bytes
	site.Sent += bytes
	t.timeline.Now.Sent += bytes
}

func (t *Tracker) obtain(site *stats.Site, traffic *format.Traffic, bytes uint64) {
	traffic.Messages++
	traffic.Bytes += bytes
	site.Received += bytes
	t.timeline.Now.Received += bytes
}

// Transfers takes records up to event.LastTransfer, each with its site. The
// commonest are handled in the loop, since a call would double their cost.
//
// A receive counts when it is complete. A send counts when it begins, since its
// request may be freed, and is taken back if it turns out to be cancelled.
func (t *Tracker) Transfers(records []event.Event, sites []*stats.Site, counted bool) {
	sites = sites[:len(records)]
	plain := counted && t.trace == nil
	for i := range records {
		e, site := &records[i], sites[i]
		if !plain && t.trace != nil && e.Flags&event.Continued == 0 {
			t.trace.Call(site.Index, e)
		}
		if e.Op < event.Send || e.Op > event.Get {
			if e.Op == event.Complete {
				t.complete(e)
			} else if e.Op == event.Empty && counted {
				site.EmptyPolls++
			} else if e.Op != event.Call {
				t.lessCommon(Call{site, counted}, e)
			}
			continue
		}
		to, known := t.route(e)
		if !known || e.Flags&^event.Continued != 0 || !plain {
			if to = t.begin(Call{site, counted}, e); to == nil {
				continue
			}
		}
		switch {
		case e.Op == event.Collective:
			to.comm.sequence++
			if to.totals == nil || to.totals.function != site.Function {
				to.totals = to.comm.totals.of(site.Function)
			}
			t.together(site, to.totals, e, e.Bytes, e.Detail)
			if size := max(e.Bytes, e.Detail); size > 0 {
				site.AddSize(size)
			}
			continue
		case to.peer == nil:
			continue
		case e.Op == event.Send:
			t.give(site, &to.peer.Sent, e.Bytes)
		case e.Op == event.Receive:
			t.obtain(site, &to.peer.Received, e.Bytes)
		case e.Op == event.Put:
			t.give(site, &to.peer.Put, e.Bytes)
		default:
			t.obtain(site, &to.peer.Got, e.Bytes)
		}
		site.AddSize(e.Bytes)
	}
}

// begin finds a transfer's route and notes its request. It returns nil if there
// is nothing to count yet.
func (t *Tracker) begin(call Call, e *event.Event) *route {
	to, known := t.route(e)
	switch {
	case e.Flags&event.Matched != 0:
		to = &t.matched
		t.findRoute(to, e, t.takeMessage(e))
	case known:
	case e.Op >= event.Put: // a context of no team numbers its PEs as the world does
		t.findRoute(to, e, cmp.Or(t.objects.Get(e.Object), &t.wholeWorld))
	default:
		t.findRoute(to, e, t.communicator(e.Object))
	}
	var r *request
	if e.Flags&hasRequest != 0 {
		if r = t.post(call, e, to); e.Op == event.Collective {
			r.sequence, r.function = to.comm.sequence, int32(call.Site.Function)
		}
	}
	if e.Flags&event.Persistent != 0 {
		return nil
	}
	if t.trace != nil {
		t.traceTransfer(e, to, r)
	}
	if r != nil && e.Op == event.Receive {
		return nil
	}
	if !call.Counted {
		if e.Op == event.Collective {
			to.comm.sequence++
		}
		return nil
	}
	if e.Flags&event.Unsized != 0 {
		call.Site.UnknownSizes++
	}
	return to
}

func (t *Tracker) lessCommon(call Call, e *event.Event) {
	switch e.Op {
	case event.Fetch:
		if to := t.begin(call, e); to != nil && to.peer != nil {
			t.give(call.Site, &to.peer.Put, e.Bytes)
			t.obtain(call.Site, &to.peer.Got, e.Detail)
			call.Site.AddSize(e.Bytes)
			call.Site.AddSize(e.Detail)
		}
	case event.Probe:
		t.probe(call, e)
	case event.Read, event.Write:
		t.accessFile(call, e)
	case event.Start:
		t.start(call, e)
	case event.Peek, event.Cancelled, event.Broken:
		t.complete(e)
	case event.Cancel:
		t.cancel(e)
	case event.FreeRequest:
		t.freeRequest(e)
	}
}

func (t *Tracker) together(site *stats.Site, totals *collective, e *event.Event, given, obtained uint64) {
	totals.count++
	totals.ticks += max(e.Exit, e.Enter) - e.Enter
	totals.given += given
	totals.obtained += obtained
	site.Sent += given
	site.Received += obtained
	t.timeline.Now.Sent += given
	t.timeline.Now.Received += obtained
}
