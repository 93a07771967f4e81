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
	peer   *format.Peer      // nil for a wildcard or no peer
	world  int               // the peer, or what stands in for it
	totals *collective       // of the latest collective
	traced *format.TraceComm // once the trace has had a transfer by this route
}

// route returns where the route of a record is kept, and whether it is there.
func (t *Tracker) route(e *event.Event) (*route, bool) {
	r := &t.routes[uint8(e.Object>>4^e.Object)+uint8(e.Peer)]
	return r, r.object == e.Object && r.rank == e.Peer
}

func (t *Tracker) findRoute(r *route, e *event.Event, c *communicator) {
	*r = route{object: e.Object, rank: e.Peer, comm: c, world: format.NoRank}
	// An error handler can let a call to a rank that does not exist succeed.
	if e.Peer >= 0 && (e.Peer < c.peers.size || c.peers.size == 0) {
		r.peer = t.peer(c, e.Peer)
		r.world = r.peer.Rank
	} else if e.Peer == format.AnyRank {
		r.world = format.AnyRank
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

func (t *Tracker) give(site *stats.Site, traffic *format.Traffic, bytes uint64) {
	traffic.Messages++
	traffic.Bytes += bytes
	site.Sent += bytes
	site.AddSize(bytes)
	t.timeline.Now.Sent += bytes
}

func (t *Tracker) obtain(site *stats.Site, traffic *format.Traffic, bytes uint64) {
	traffic.Messages++
	traffic.Bytes += bytes
	site.Received += bytes
	site.AddSize(bytes)
	t.timeline.Now.Received += bytes
}

func (t *Tracker) together(site *stats.Site, totals *collective, ticks, given, obtained uint64) {
	totals.add(ticks, given, obtained)
	site.Collect(&t.timeline.Now, given, obtained)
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
		t.freeRequest(e)
	}
}

// begin takes a transfer between ranks. A receive counts when it is complete. A
// send counts when it begins, since its request may be freed, and is taken back
// if it turns out to be cancelled. One-sided transfers cannot be.
func (t *Tracker) begin(call Call, e *event.Event) {
	to, known := t.route(e)
	switch {
	case e.Flags&event.Matched != 0:
		to = &t.matched
		t.findRoute(to, e, t.takeMessage(e))
	case known:
	case e.Op >= event.Put: // a context of no team numbers its PEs as the world does
		t.findRoute(to, e, cmp.Or(t.objects.Get(e.Object), &t.wholeWorld))
	default:
		t.findRoute(to, e, t.communicator(e))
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

func (t *Tracker) count(site *stats.Site, e *event.Event, to *route) {
	switch {
	case e.Op == event.Collective:
		to.totals = to.comm.totals.of(site.Function)
		t.together(site, to.totals, max(e.Exit, e.Enter)-e.Enter, e.Bytes, e.Detail)
		if e.Flags&event.Unsized != 0 {
			site.UnknownSizes++
		}
	case to.peer == nil:
	case e.Op == event.Send:
		t.give(site, &to.peer.Sent, e.Bytes)
	case e.Op == event.Receive:
		t.obtain(site, &to.peer.Received, e.Bytes)
	case e.Op == event.Get:
		t.obtain(site, &to.peer.Got, e.Bytes)
	default:
		t.give(site, &to.peer.Put, e.Bytes)
		if e.Op == event.Fetch {
			t.obtain(site, &to.peer.Got, e.Detail)
		}
	}
}
