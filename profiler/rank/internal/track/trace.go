package track

import (
	"commlens/profiler/format"
	"commlens/profiler/rank/event"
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

// traceTransfer adds a transfer that begins, with its request if it has one.
func (t *Tracker) traceTransfer(e *event.Event, to *route, r *request) {
	number, bytes := uint64(0), e.Bytes
	if r != nil {
		t.requestNumber++
		r.number, number = t.requestNumber, t.requestNumber
		if e.Op == event.Receive {
			bytes = 0
		}
	}
	p := t.trace.NewPart(partKinds[e.Op], e.Exit)
	p.Request, p.Peer, p.Tag, p.Bytes, p.Obtained = number, worldRank(to.peer, e.Peer), int(e.Tag()), bytes, e.Detail
	if to.comm != nil {
		p.Comm, p.Sequence = to.comm.inTrace(), to.comm.sequence
	}
	if e.Flags&event.Matched != 0 {
		p.Matched, p.Message = true, t.matchedNumber
	}
	t.trace.AddPart()
}

// traceStart adds the start of a persistent request, as if it had been posted.
func (t *Tracker) traceStart(e *event.Event, r *request) {
	posted := event.Event{Exit: e.Exit, Op: r.op, Peer: r.peer, Bytes: r.bytes, Detail: r.detail}
	to := t.routeIn(r.site, r.comm, r.peer)
	t.traceTransfer(&posted, &to, r)
	t.trace.MadeBy(r.number, int(r.function))
}

func (t *Tracker) traceEnd(e *event.Event, r *request) {
	p := t.trace.NewPart(format.PartComplete, e.Exit)
	p.Request, p.Peer, p.Tag, p.Bytes = r.number, format.NoRank, 0, 0
	switch {
	case e.Op == event.FreeRequest || e.Op == event.Abandon:
		p.Kind = format.PartAbandon
	case e.Op == event.Broken || e.Op == event.Cancelled && (r.cancelled || r.op == event.Receive):
		p.Cancelled = true
	case r.op == event.Read:
		p.Bytes = min(e.Bytes, r.bytes)
	case r.op != event.Receive:
	case r.flags&event.Declared != 0 && r.totals != nil:
		p.Peer, p.Tag, p.Bytes = r.totals.Rank, int(int32(r.detail)), r.bytes
	case r.flags&event.Unsized != 0 && r.totals != nil:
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
