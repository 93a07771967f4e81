package track

import (
	"commlens/profiler/format"
	"commlens/profiler/rank/event"
	"commlens/profiler/rank/internal/trace"
)

// Trace makes the tracker add calls, and what they did, to a trace; or stop, if
// that is nil.
func (t *Tracker) Trace(to *trace.Recorder) {
	if t.trace = to; to != nil {
		t.steps = new([format.MaxSteps]format.Step)
		t.sendEnd = to.Head(&format.Part{Kind: format.PartComplete, Request: 1, Peer: format.NoRank})
		t.receiveEnd = to.Head(&format.Part{Kind: format.PartComplete, Request: 1})
	}
}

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

// needsMore is set for the operations that a step cannot describe in full.
var needsMore = [256]bool{event.Empty: true, event.Repeats: true, event.Sync: true, event.Start: true}

// traceSteps adds the records that takeCommon has just taken.
func (t *Tracker) traceSteps(records []event.Event) {
	for from, i := 0, 0; from < len(records); from = i {
		for i < len(records) && !needsMore[records[i].Op] {
			i++
		}
		if i > from {
			t.trace.Steps(t.steps[from:i], records[from].Exit)
		} else {
			t.traceMore(&records[i], t.steps[i:i+1])
			i++
		}
	}
}

func (t *Tracker) traceMore(e *event.Event, step []format.Step) {
	switch site := step[0].Site; e.Op {
	case event.Start:
		t.trace.Steps(step, e.Exit)
		t.trace.MadeBy(step[0].Request, int(t.requests.byHandle.Get(e.Request).function))
	case event.Repeats:
		call := event.Event{Op: event.Op(e.Function)}
		for call.Enter, call.Exit = range e.RepeatedCalls(0) {
			t.trace.Call(site, &call)
		}
	default:
		if site != format.None {
			t.trace.Call(site, e)
		}
		if e.Op == event.Sync {
			t.traceSync(e)
		}
	}
}

// partOf returns a transfer that begins, with the number of its request or 0.
func partOf(e *event.Event, to *route, request uint64) format.Part {
	p := format.Part{
		Kind: partKinds[e.Op], Request: request, Peer: worldRank(to.peer, e.Peer),
		Tag: int(e.Tag()), Bytes: e.Bytes, Obtained: e.Detail, Address: e.Detail,
	}
	if to.comm != nil {
		p.Comm, p.Sequence = to.comm.inTrace(), to.comm.sequence
	}
	switch {
	case e.Op == event.Receive && request != 0:
		p.Bytes = 0
	case e.Op == event.Collective && e.Peer >= 0:
		p.Peer = int(to.comm.peers.worldRank(e.Peer))
	}
	return p
}

// prepareStep gives a route what the steps of its records share.
func (t *Tracker) prepareStep(r *route, e *event.Event) {
	if r.stepSite = r.site.Index; e.Flags&event.Continued != 0 {
		r.stepSite = format.None
	}
	if r.comm != nil && r.action != doOther {
		p := partOf(e, r, uint64(e.Flags&event.Posted)) // a head has only whether there is a request
		r.head = t.trace.Head(&p)
	}
}

// traceTransfer adds a transfer that begins, with its request if it has one.
func (t *Tracker) traceTransfer(e *event.Event, to *route, r *request) {
	number := uint64(0)
	if r != nil {
		t.requestNumber++
		r.number, number = t.requestNumber, t.requestNumber
	}
	p := partOf(e, to, number)
	p.Matched, p.Message = e.Flags&event.Matched != 0, t.matchedNumber
	t.trace.Part(&p, e.Exit)
}

// traceStart adds the start of a persistent request, as if it had been posted.
func (t *Tracker) traceStart(e *event.Event, r *request) {
	posted := event.Event{Exit: e.Exit, Op: r.op, Peer: r.peer, Bytes: r.bytes, Detail: r.detail}
	to := t.routeFor(r.site, r.comm, &posted)
	t.traceTransfer(&posted, &to, r)
	t.trace.MadeBy(r.number, int(r.function))
	if r.started != nil {
		p := partOf(&posted, &to, r.number)
		r.started.head = t.trace.Head(&p)
	}
	if r.op == event.Collective {
		t.traceBlocks(r.blocks)
	}
}

func (t *Tracker) traceEnd(e *event.Event, r *request) {
	p := format.Part{Kind: format.PartComplete, Request: r.number, Peer: format.NoRank}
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
	t.trace.Part(&p, e.Exit)
}

func (t *Tracker) traceComm(kind format.PartKind, c *communicator, tick uint64) {
	if t.trace != nil {
		t.trace.Part(&format.Part{Kind: kind, Comm: c.inTrace()}, tick)
	}
}
