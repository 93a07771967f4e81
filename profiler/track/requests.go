package track

import (
	"commlens/profiler/event"
	"commlens/profiler/format"
	"commlens/profiler/stats"
	"commlens/profiler/table"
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
	file   *format.File

	bytes    uint64
	detail   uint64 // the tag; or the bytes that a collective obtains
	number   uint64 // in the trace
	sequence uint64 // of a collective
	peer     int32
	function int32 // of a persistent collective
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
}

// mostSharing bounds the memory for complete sends that are never waited for.
const mostSharing = 1 << 14

// find returns the link to the request that a call which began at a tick meant:
// the newest that was there by then. It returns nil if there is none.
func (r *requests) find(handle, tick uint64) **request {
	link := r.byHandle.Find(handle)
	if link == nil || *link == nil {
		return nil
	}
	return (*link).asOf(link, tick)
}

func (r *request) asOf(link **request, tick uint64) **request {
	for r.made > tick && r.older != nil {
		link, r = &r.older, r.older
	}
	return link
}

func (r *requests) remove(link **request) {
	gone := *link
	*link = gone.older
	gone.older, r.spare = r.spare, gone
}

// post notes the request of a record.
func (t *Tracker) post(call Call, e *event.Event, to *route) *request {
	place := t.requests.byHandle.Find(e.Request)
	if place == nil {
		place = t.requests.byHandle.Place(e.Request)
	}
	older, depth := *place, int32(0)
	if older != nil {
		depth = older.depth + 1
	}
	r := older
	if depth <= mostSharing || older.op != event.Send {
		if r = t.requests.spare; r == nil {
			r = new(request)
		}
		t.requests.spare, r.older, r.depth, *place = r.older, older, depth, r
	}
	r.made, r.since, r.bytes, r.detail, r.peer = e.Exit, e.Enter, e.Bytes, e.Detail, e.Peer
	r.op, r.flags = e.Op, e.Flags
	r.active, r.counted, r.cancelled = e.Flags&event.Posted != 0, call.Counted, false
	r.site, r.comm, r.totals = call.Site, to.comm, to.peer
	return r
}

func (t *Tracker) start(call Call, e *event.Event) {
	link := t.requests.find(e.Request, e.Enter)
	if link == nil {
		t.gaps.Add(format.Gap{Kind: "unknown_request", Partial: true,
			Message: "Requests were started whose creation was not recorded, so their bytes are missing."})
		return
	}
	r := *link
	r.since, r.site = e.Enter, call.Site
	r.active, r.counted, r.cancelled = true, call.Counted, false
	if t.trace != nil {
		t.traceStart(e, r)
	}
	if r.op == event.Collective {
		r.sequence = r.comm.sequence
		r.comm.sequence++
	}
	switch {
	case !call.Counted:
	case r.op == event.Send && r.totals != nil:
		t.give(r.site, &r.totals.Sent, r.bytes)
		r.site.AddSize(r.bytes)
	case r.op == event.Collective:
		t.together(r.site, r.comm.totals.of(int(r.function)), e, r.bytes, r.detail)
		if size := max(r.bytes, r.detail); size > 0 {
			r.site.AddSize(size)
		}
	}
}

// complete takes a Complete, Peek, Cancelled or Broken record.
func (t *Tracker) complete(e *event.Event) {
	link := t.requests.byHandle.Find(e.Request)
	if link == nil || *link == nil {
		return // a generalised request, say
	}
	link = (*link).asOf(link, e.Enter)
	r := *link
	if t.trace != nil && r.active {
		t.traceEnd(e, r)
	}
	switch {
	case !r.active || !r.counted || r.op == event.Send && e.Op == event.Complete:
	case r.op == event.Receive && e.Op == event.Complete && r.totals != nil && r.flags&(event.Declared|event.Unsized) == 0:
		bytes := min(e.Bytes, r.bytes)
		t.obtain(r.site, &r.totals.Received, bytes)
		r.site.AddSize(bytes)
	default:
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
	switch {
	case r.op == event.Receive && moved && r.peer != format.NoRank:
		t.arrive(r, e.Peer, bytes)
	case r.op == event.Read && !undone:
		t.obtain(r.site, &r.file.Read, bytes)
		r.site.AddSize(bytes)
	case r.op == event.Write && undone:
		t.takeBack(r, &r.file.Written)
	case r.op == event.Send && undone && r.totals != nil:
		t.takeBack(r, &r.totals.Sent)
	}
}

func (t *Tracker) arrive(r *request, source int32, bytes uint64) {
	if r.flags&event.Unsized != 0 {
		r.site.UnknownSizes++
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
	t.obtain(r.site, &totals.Received, bytes)
	r.site.AddSize(bytes)
}

func (t *Tracker) takeBack(r *request, traffic *format.Traffic) {
	traffic.Messages--
	traffic.Bytes -= r.bytes
	r.site.Sent -= r.bytes
	r.site.RemoveSize(r.bytes)
	t.timeline.Unsend(r.since, r.bytes)
}

func (t *Tracker) cancel(e *event.Event) {
	if link := t.requests.find(e.Request, e.Enter); link != nil {
		(*link).cancelled = true
	}
}

func (t *Tracker) freeRequest(e *event.Event) {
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
	t.requests.remove(link)
}

func (t *Tracker) probe(call Call, e *event.Event) {
	if e.Peer == format.NoRank || e.Flags&event.Matched == 0 && t.trace == nil {
		return
	}
	var from route
	var message *request
	t.findRoute(&from, e, t.communicator(e.Object))
	if e.Flags&event.Matched != 0 {
		message = t.post(call, e, &from)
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
