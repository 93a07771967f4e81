package track

import (
	"commlens/profiler/format"
	"commlens/profiler/rank/event"
	"commlens/profiler/rank/internal/stats"
	"commlens/profiler/rank/internal/table"
)

// request is an operation in progress, a persistent one at rest, or a message
// that a matched probe holds.
type request struct {
	older *request // with the same handle
	made  uint64   // the tick at which its handle came into use
	since uint64   // the tick at which it was posted or started

	site   *stats.Site
	comm   *communicator
	totals *format.Peer // nil for a wildcard or no peer
	file   *file
	// started is the route of a persistent send or receive from its latest start, or nil.
	started *route
	blocks  []event.Block // of a persistent collective

	bytes    uint64
	detail   uint64 // the tag; or the bytes that a collective obtains
	number   uint64 // in the trace
	sequence uint64 // of a collective
	peer     int32
	function int32 // that made a persistent request
	depth    int32 // how many are older

	op                         event.Op
	flags                      event.Flags
	active, counted, cancelled bool
}

// requests finds requests by handle. Several can have one handle: libraries
// share one among sends that are complete at once, and a thread can be given a
// handle before another has reported its last use.
type requests struct {
	byHandle table.Table[request]
	spare    *request
	slots
}

// maxSharing bounds the memory for complete sends that are never waited for.
const maxSharing = 1 << 14

// find returns the link to the request that a call which began at a tick meant:
// the newest that was there by then. It returns nil if there is none.
func (r *requests) find(handle, tick uint64) **request {
	r.spillFor(handle)
	link := r.byHandle.Find(handle)
	if link == nil || *link == nil {
		return nil
	}
	for (*link).made > tick && (*link).older != nil {
		link = &(*link).older
	}
	return link
}

func (r *requests) remove(link **request) {
	gone := *link
	*link = gone.older
	gone.older, r.spare = r.spare, gone
}

// push takes the first spare request into use.
func (r *requests) push(place **request, spare *request) {
	r.spare, spare.older, spare.depth = spare.older, *place, 0
	if *place != nil {
		spare.depth = (*place).depth + 1
	}
	*place = spare
}

// post notes the request of a record.
func (rs *requests) post(to *route, e *event.Event, counted bool) *request {
	rs.spillFor(e.Request)
	r := rs.enter(to, e, counted)
	if r.older != nil && r.older.op == event.Send && rs.top == 0 {
		rs.shared = e.Request
	}
	return r
}

// enter puts a request into the table.
func (rs *requests) enter(to *route, e *event.Event, counted bool) *request {
	place := rs.byHandle.Place(e.Request)
	if newest := *place; newest == nil || newest.depth < maxSharing || newest.op != event.Send {
		if rs.spare == nil {
			rs.spare = new(request)
		}
		rs.push(place, rs.spare)
	}
	r := *place
	r.made, r.since, r.bytes, r.detail, r.peer = e.Exit, e.Enter, e.Bytes, e.Detail, e.Peer
	r.op, r.flags = e.Op, e.Flags
	r.active, r.counted, r.cancelled = e.Flags&event.Posted != 0, counted, false
	r.site, r.comm, r.totals, r.started = to.site, to.comm, to.peer, nil
	r.function = int32(to.site.Function)
	if e.Op == event.Collective {
		r.sequence, r.blocks = to.comm.sequence, nil
	}
	return r
}

func (t *Tracker) start(site *stats.Site, e *event.Event, counted bool) {
	link := t.requests.find(e.Request, e.Enter)
	if link == nil {
		t.gaps.Add(format.Gap{Kind: "unknown_request", Partial: true,
			Message: "Requests were started whose creation was not recorded, so their bytes are missing."})
		return
	}
	r := *link
	if e.Object != e.Request {
		moved := *r
		t.requests.remove(link)
		r = t.requests.post(&route{site: site}, &event.Event{Request: e.Object}, counted)
		moved.older, moved.depth = r.older, r.depth
		*r = moved
		r.made = e.Exit
	}
	r.since, r.site = e.Enter, site
	r.active, r.counted, r.cancelled = true, counted, false
	if r.op <= event.Receive && r.totals != nil && r.flags&^event.Continued == event.Persistent {
		if r.started == nil {
			r.started = &route{action: doStart, peer: r.totals}
			r.started.traffic, r.started.direction = trafficOf(r.totals, r.op)
		}
		r.started.site = site
	}
	if t.trace != nil {
		t.traceStart(e, r)
	}
	if r.op == event.Collective {
		r.sequence = r.comm.sequence
		r.comm.sequence++
	}
	switch {
	case !counted:
	case r.op == event.Send && r.totals != nil:
		t.move(r.site, stats.Sent, &r.totals.Sent, r.bytes)
	case r.op == event.Collective:
		ticks := uint64(0)
		if e.Flags&event.Continued == 0 { // the first that a call starts gets its time
			ticks = max(e.Exit, e.Enter) - e.Enter
		}
		t.together(r.site, r.comm.totals.of(int(r.function)), r.peer, ticks, r.bytes, r.detail, r.blocks)
	}
}

// complete takes a Complete, Peek, Cancelled or Broken record.
func (t *Tracker) complete(e *event.Event) {
	link := t.requests.find(e.Request, e.Enter)
	if link == nil {
		return // a generalised request, say
	}
	r := *link
	if t.trace != nil && r.active {
		t.traceEnd(e, r)
	}
	if r.active && r.counted {
		t.settle(r, e)
	}
	r.active = false
	if e.Op != event.Peek && r.flags&event.Persistent == 0 {
		t.requests.remove(link)
	}
}

func (t *Tracker) settle(r *request, e *event.Event) {
	moved, bytes := e.Op == event.Complete || e.Op == event.Peek, min(e.Bytes, r.bytes)
	// A library need not fill in the status of a send that nobody cancelled.
	undone := e.Op == event.Broken || e.Op == event.Cancelled && r.cancelled
	if r.op == event.Read || r.op == event.Write {
		r.file.time(e)
	}
	switch {
	case r.op == event.Receive && moved && r.peer != format.NoRank:
		t.arrive(r, e.Peer, bytes)
	case r.op == event.Read && !undone:
		t.move(r.site, stats.Received, &r.file.Read, bytes)
	case r.op == event.Write && undone:
		t.takeBack(r, &r.file.Written)
	case r.op == event.Send && undone && r.totals != nil:
		t.takeBack(r, &r.totals.Sent)
	}
}

func (t *Tracker) arrive(r *request, source int32, bytes uint64) {
	if r.flags&event.Unsized != 0 {
		r.site.UnknownSizes++
		if r.totals != nil {
			r.totals.Received.Messages++
		}
		return
	}
	if r.flags&event.Declared != 0 {
		bytes = r.bytes
	}
	totals := r.totals
	if totals == nil && source < 0 {
		return
	}
	if totals == nil {
		totals = t.peer(r.comm, source)
	}
	t.move(r.site, stats.Received, &totals.Received, bytes)
}

func (t *Tracker) takeBack(r *request, traffic *format.Traffic) {
	traffic.Messages--
	traffic.Bytes -= r.bytes
	r.site.Bytes[stats.Sent] -= r.bytes
	r.site.RemoveSize(r.bytes)
	t.timeline.Unsend(r.since, r.bytes)
}

func (t *Tracker) cancel(e *event.Event) {
	if link := t.requests.find(e.Request, e.Enter); link != nil {
		(*link).cancelled = true
	}
}

// Abandon takes a request whose end will not be seen: one that is freed, or that was
// given to a wait which never returned.
func (t *Tracker) Abandon(e *event.Event) {
	link := t.requests.find(e.Request, e.Enter)
	if link == nil {
		return
	}
	r := *link
	if t.trace != nil && r.active {
		t.traceEnd(e, r)
	}
	if r.active && r.counted && (r.op == event.Receive && r.peer != format.NoRank || r.op == event.Read) {
		r.site.UnknownSizes++
	}
	r.active = false
	if e.Op == event.FreeRequest || r.flags&event.Persistent == 0 {
		t.requests.remove(link)
	}
}

func (t *Tracker) probe(site *stats.Site, e *event.Event, counted bool) {
	if e.Peer == format.NoRank || e.Flags&event.Matched == 0 && t.trace == nil {
		return
	}
	var message *request
	from := t.routeIn(site, t.communicator(e), e.Peer)
	if e.Flags&event.Matched != 0 {
		message = t.requests.post(&from, e, counted)
	}
	if t.trace != nil {
		t.traceTransfer(e, &from, message)
	}
}

// takeMessage returns the communicator of the message that a matched receive
// consumes. MPI_MESSAGE_NO_PROC has none, and needs none.
func (t *Tracker) takeMessage(e *event.Event) *communicator {
	link := t.requests.find(e.Object, e.Enter)
	if link == nil || (*link).op != event.Probe {
		t.matchedNumber = 0
		return &t.unknown
	}
	c := (*link).comm
	t.matchedNumber = (*link).number
	t.requests.remove(link)
	return c
}
