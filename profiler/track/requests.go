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

	site *stats.Site
	comm *communicator
	// traffic is where a send or a file access counts.
	traffic *format.Traffic

	bytes    uint64
	detail   uint64 // the tag; or the bytes that a collective obtains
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

func (r *requests) add(handle uint64) *request {
	place := r.byHandle.Place(handle)
	older, depth := *place, int32(0)
	if older != nil {
		if depth = older.depth + 1; depth > mostSharing && older.op == event.Send {
			return older
		}
	}
	made := r.spare
	if made == nil {
		made = new(request)
	}
	r.spare = made.older
	made.older, made.depth = older, depth
	*place = made
	return made
}

// find returns the link to the request that a call which began at a tick meant:
// the newest that was there by then.
func (r *requests) find(handle, tick uint64) **request {
	link := r.byHandle.Place(handle)
	for *link != nil && (*link).made > tick && (*link).older != nil {
		link = &(*link).older
	}
	return link
}

func (r *requests) remove(link **request) {
	gone := *link
	*link = gone.older
	gone.older, r.spare = r.spare, gone
}

func (t *Tracker) post(call Call, e *event.Event, c *communicator) *request {
	r := t.requests.add(e.Request)
	r.made, r.site, r.comm = e.Exit, call.Site, c
	r.bytes, r.detail, r.peer = e.Bytes, e.Detail, e.Peer
	r.op, r.flags, r.active = e.Op, e.Flags, false
	if e.Flags&event.Persistent == 0 {
		t.activate(call, e, r)
	} else {
		r.function = int32(call.Site.Function)
	}
	return r
}

func (t *Tracker) activate(call Call, e *event.Event, r *request) {
	r.since, r.site = e.Enter, call.Site
	r.active, r.counted, r.cancelled = true, call.Counted, false
	switch r.op {
	case event.Send:
		if r.counted = r.counted && r.peer >= 0; r.counted {
			r.traffic = &t.peer(r.comm, r.peer).Sent
			t.give(r.site, r.traffic, r.bytes)
		}
	case event.Collective:
		r.sequence = r.comm.sequence
	}
}

func (t *Tracker) start(call Call, e *event.Event) {
	r := *t.requests.find(e.Request, e.Enter)
	if r == nil {
		t.gaps.Add(format.Gap{Kind: "unknown_request", Partial: true,
			Message: "Requests were started whose creation was not recorded, so their bytes are missing."})
		return
	}
	t.activate(call, e, r)
	if r.op == event.Collective {
		r.comm.sequence++
		if call.Counted {
			t.together(call.Site, r.comm.totals.of(int(r.function)), e, r.bytes, r.detail, true)
		}
	}
}

// Complete takes a Complete, Peek, Cancelled or Broken record.
func (t *Tracker) Complete(e *event.Event) {
	link := t.requests.find(e.Request, e.Enter)
	r := *link
	if r == nil {
		return // a generalised request, say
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
	moved := e.Op == event.Complete || e.Op == event.Peek
	switch r.op {
	case event.Receive:
		peer, bytes := e.Peer, min(e.Bytes, r.bytes)
		if r.peer != format.AnyRank {
			peer = r.peer
		}
		if r.flags&event.Declared != 0 {
			bytes = r.bytes
		}
		if moved && r.flags&event.Unsized != 0 && peer != format.NoRank {
			r.site.UnknownSizes++
		} else if moved && peer >= 0 {
			t.obtain(r.site, &t.peer(r.comm, peer).Received, bytes)
		}
	case event.Read:
		if e.Op != event.Broken {
			t.obtain(r.site, r.traffic, min(e.Bytes, r.bytes))
		}
	case event.Send, event.Write:
		// A library need not fill in the status of a send that nobody cancelled.
		if e.Op == event.Broken || e.Op == event.Cancelled && r.cancelled {
			r.traffic.Messages--
			r.traffic.Bytes -= r.bytes
			r.site.Sent -= r.bytes
			r.site.Sizes.Remove(r.bytes)
			t.timeline.Unsend(r.since, r.bytes)
		}
	}
}

func (t *Tracker) cancel(e *event.Event) {
	if r := *t.requests.find(e.Request, e.Enter); r != nil {
		r.cancelled = true
	}
}

func (t *Tracker) freeRequest(e *event.Event) {
	link := t.requests.find(e.Request, e.Enter)
	r := *link
	if r == nil {
		return
	}
	if r.active && r.counted && (r.op == event.Receive && r.peer != format.NoRank || r.op == event.Read) {
		r.site.UnknownSizes++
	}
	t.requests.remove(link)
}

func (t *Tracker) probe(e *event.Event) {
	if e.Flags&event.Matched != 0 && e.Peer != format.NoRank {
		r := t.requests.add(e.Request)
		r.made, r.comm, r.op, r.active = e.Exit, t.communicator(e.Object), e.Op, false
	}
}

// takeMessage returns the communicator of the message that a matched receive
// consumes, or nil for MPI_MESSAGE_NO_PROC.
func (t *Tracker) takeMessage(e *event.Event) *communicator {
	link := t.requests.find(e.Object, e.Enter)
	r := *link
	if r == nil || r.op != event.Probe {
		return nil
	}
	t.requests.remove(link)
	return r.comm
}
