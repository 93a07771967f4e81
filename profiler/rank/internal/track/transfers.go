package track

import (
	"cmp"

	"commlens/profiler/format"
	"commlens/profiler/rank/event"
	"commlens/profiler/rank/internal/stats"
)

const hasRequest = event.Posted | event.Persistent

// route is what the handle and the rank of a record stand for.
type route struct {
	comm *communicator
	peer *format.Peer // nil for a wildcard or no peer
}

func (t *Tracker) routeIn(c *communicator, e *event.Event) route {
	// An error handler can let a call to a rank that does not exist succeed.
	if e.Peer >= 0 && (e.Peer < c.peers.size || c.peers.size == 0) {
		return route{c, t.peer(c, e.Peer)}
	}
	return route{comm: c}
}

// worldRank returns the peer of a route, or what stands in for it.
func worldRank(peer *format.Peer, rank int32) int {
	if peer != nil {
		return peer.Rank
	}
	if rank == format.AnyRank {
		return format.AnyRank
	}
	return format.NoRank
}

// bind gives a handle a new meaning.
func (t *Tracker) bind(handle uint64, c *communicator) {
	t.forgetHabitsOf(cmp.Or(t.objects.Get(handle), &t.wholeWorld))
	*t.objects.Place(handle) = c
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

func give(site *stats.Site, bin *stats.Bin, traffic *format.Traffic, bytes, times uint64) {
	traffic.Messages += times
	traffic.Bytes += times * bytes
	site.Sent += times * bytes
	site.AddSizes(bytes, times)
	bin.Sent += times * bytes
}

func obtain(site *stats.Site, bin *stats.Bin, traffic *format.Traffic, bytes, times uint64) {
	traffic.Messages += times
	traffic.Bytes += times * bytes
	site.Received += times * bytes
	site.AddSizes(bytes, times)
	bin.Received += times * bytes
}

func (t *Tracker) together(site *stats.Site, totals *collective, ticks, given, obtained uint64) {
	totals.add(1, ticks, given, obtained)
	if given|obtained != 0 {
		site.Move(&t.timeline.Now, given, obtained)
		site.AddSizes(max(given, obtained), 1)
	}
}

// transfer takes any record up to event.LastTransfer.
func (t *Tracker) transfer(call Call, e *event.Event) {
	if t.trace != nil && e.Flags&event.Continued == 0 {
		t.trace.Call(call.Site.Index, e)
	}
	switch e.Op {
	case event.Empty:
		if call.Counted {
			call.Site.EmptyPolls++
		}
	case event.Send, event.Receive, event.Collective, event.Put, event.Get, event.Fetch:
		t.begin(call, e)
	case event.Probe:
		t.probe(call, e)
	case event.Read, event.Write:
		t.accessFile(call, e)
	case event.Start:
		t.start(call, e)
	case event.Complete, event.Peek, event.Cancelled, event.Broken:
		t.complete(e)
	case event.Cancel:
		t.cancel(e)
	case event.FreeRequest:
		t.Abandon(e)
	}
}

// begin takes a transfer between ranks. A receive counts when it is complete. A
// send counts when it begins, since its request may be freed, and is taken back
// if it turns out to be cancelled. One-sided transfers cannot be.
func (t *Tracker) begin(call Call, e *event.Event) {
	var to route
	switch {
	case e.Flags&event.Matched != 0:
		to = t.routeIn(t.takeMessage(e), e)
	case e.Op >= event.Put: // a context of no team numbers its PEs as the world does
		to = t.routeIn(cmp.Or(t.objects.Get(e.Object), &t.wholeWorld), e)
	default:
		to = t.routeIn(t.communicator(e), e)
	}
	var r *request
	if e.Flags&hasRequest != 0 {
		r = t.post(call, e, to)
	}
	if e.Flags&event.Persistent != 0 {
		return
	}
	if t.trace != nil {
		t.traceTransfer(e, to, r)
	}
	if e.Op == event.Collective {
		to.comm.sequence++
	}
	if call.Counted && (r == nil || e.Op != event.Receive) {
		t.count(call.Site, e, to)
	}
}

func (t *Tracker) count(site *stats.Site, e *event.Event, to route) {
	switch {
	case e.Op == event.Collective:
		t.together(site, to.comm.totals.of(site.Function), max(e.Exit, e.Enter)-e.Enter, e.Bytes, e.Detail)
		if e.Flags&event.Unsized != 0 {
			site.UnknownSizes++
		}
	case e.Flags&event.Unsized != 0:
		site.UnknownSizes++
		if to.peer != nil {
			to.peer.Received.Messages++
		}
	case to.peer == nil:
	case e.Op == event.Send:
		give(site, &t.timeline.Now, &to.peer.Sent, e.Bytes, 1)
	case e.Op == event.Receive:
		obtain(site, &t.timeline.Now, &to.peer.Received, e.Bytes, 1)
	case e.Op == event.Get:
		obtain(site, &t.timeline.Now, &to.peer.Got, e.Bytes, 1)
	default:
		give(site, &t.timeline.Now, &to.peer.Put, e.Bytes, 1)
		if e.Op == event.Fetch {
			obtain(site, &t.timeline.Now, &to.peer.Got, e.Detail, 1)
		}
	}
}
