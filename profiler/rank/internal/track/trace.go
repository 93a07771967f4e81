package track

import (
	"commlens/profiler/format"
	"commlens/profiler/rank/event"
	"commlens/profiler/rank/internal/stats"
	"commlens/profiler/rank/internal/trace"
)

// Trace makes the tracker add calls, and what they did, to a trace; or stop, if
// that is nil.
func (t *Tracker) Trace(to *trace.Recorder) { t.trace = to }

var partKinds = [256]format.PartKind{
	event.Send: format.PartSend, event.Receive: format.PartReceive, event.Probe: format.PartProbe,
	event.Collective: format.PartCollective, event.Put: format.PartPut, event.Get: format.PartGet,
	event.Fetch: format.PartFetch, event.Read: format.PartRead, event.Write: format.PartWrite,
}

func (c *communicator) inTrace() *format.TraceComm {
	if c.traced == nil {
		c.traced = &format.TraceComm{ID: c.id}
		if c.local != nil {
			c.traced.Members = c.local.export().Members
		}
		if c.remote != nil {
			c.traced.Remote = c.remote.export().Members
		}
	}
	return c.traced
}

// step is what takeCommon found out about a record.
type step struct {
	site  int
	route *route // for a completion, that of the request
	// number is the request's, or a collective's place in the sequence.
	number, bytes uint64
}

// traceSteps adds the records that takeCommon has just taken.
func (t *Tracker) traceSteps(records []event.Event) {
	for i := range records {
		e, s := &records[i], &t.steps[uint8(i)]
		if e.Flags&event.Continued == 0 {
			t.trace.Call(s.site, e)
		}
		switch {
		case e.Op == event.Complete:
			p := t.newEnd(e, s.number)
			if s.route.direction == stats.Received {
				p.Peer, p.Tag, p.Bytes = s.route.peer.Rank, int(e.Tag()), s.bytes
			}
		case e.Op == event.Collective:
			t.newTransfer(e, s.route, 0).Sequence = s.number
		case e.Op == event.Sync:
			t.traceSync(e)
			continue
		case s.route.comm != nil:
			if s.route.action != doPost {
				s.number = 0
			}
			t.newTransfer(e, s.route, s.number)
		default:
			continue
		}
		t.trace.AddPart()
	}
}

func (t *Tracker) newTransfer(e *event.Event, to *route, request uint64) *format.Part {
	p := t.trace.NewPart(partKinds[e.Op], e.Exit)
	p.Request, p.Peer, p.Tag, p.Bytes, p.Obtained = request, worldRank(to.peer, e.Peer), int(e.Tag()), e.Bytes, e.Detail
	if request != 0 && e.Op == event.Receive {
		p.Bytes = 0
	}
	if to.comm != nil {
		if to.comm.traced == nil {
			to.comm.inTrace()
		}
		p.Comm, p.Sequence = to.comm.traced, to.comm.sequence
		if e.Op == event.Collective && e.Peer >= 0 {
			p.Peer = int(to.comm.peers.worldRank(e.Peer))
		}
	}
	return p
}

func (t *Tracker) newEnd(e *event.Event, request uint64) *format.Part {
	p := t.trace.NewPart(format.PartComplete, e.Exit)
	p.Request, p.Peer, p.Tag, p.Bytes = request, format.NoRank, 0, 0
	return p
}

// traceTransfer adds a transfer that begins, with its request if it has one.
func (t *Tracker) traceTransfer(e *event.Event, to *route, r *request) {
	number := uint64(0)
	if r != nil {
		t.requestNumber++
		r.number, number = t.requestNumber, t.requestNumber
	}
	p := t.newTransfer(e, to, number)
	if e.Flags&event.Matched != 0 {
		p.Matched, p.Message = true, t.matchedNumber
	}
	t.trace.AddPart()
}

// traceStart adds the start of a persistent request, as if it had been posted.
func (t *Tracker) traceStart(e *event.Event, r *request) {
	posted := event.Event{Exit: e.Exit, Op: r.op, Peer: r.peer, Bytes: r.bytes, Detail: r.detail}
	to := t.routeFor(r.site, r.comm, &posted)
	t.traceTransfer(&posted, &to, r)
	t.trace.MadeBy(r.number, int(r.function))
	if r.op == event.Collective {
		t.traceBlocks(r.blocks)
	}
}

func (t *Tracker) traceEnd(e *event.Event, r *request) {
	p := t.newEnd(e, r.number)
	switch {
	case e.Op == event.FreeRequest || e.Op == event.Abandon:
		p.Kind = format.PartAbandon
	case e.Op == event.Broken && e.Flags&event.Matched == 0 || e.Op == event.Cancelled && (r.cancelled || r.op == event.Receive):
		p.Cancelled = true
	case r.op == event.Read:
		p.Bytes = min(e.Bytes, r.bytes)
	case r.op != event.Receive:
	case r.flags&event.Declared != 0 && r.totals != nil:
		p.Peer, p.Tag, p.Bytes = r.totals.Rank, int(int32(r.detail)), r.bytes
	case r.totals != nil && (r.flags&event.Unsized != 0 || e.Op == event.Broken && int32(r.detail) != format.AnyTag):
		p.Peer, p.Tag = r.totals.Rank, int(int32(r.detail))
	case r.flags&event.Unsized != 0:
	case r.totals != nil:
		p.Peer, p.Tag, p.Bytes = r.totals.Rank, int(e.Tag()), min(e.Bytes, r.bytes)
	case r.peer == format.AnyRank && e.Peer >= 0:
		p.Peer, p.Tag, p.Bytes = int(r.comm.peers.worldRank(e.Peer)), int(e.Tag()), min(e.Bytes, r.bytes)
	}
	t.trace.AddPart()
}

func (t *Tracker) traceComm(kind format.PartKind, c *communicator, tick uint64) {
	if t.trace != nil {
		t.trace.NewPart(kind, tick).Comm = c.inTrace()
		t.trace.AddPart()
	}
}
