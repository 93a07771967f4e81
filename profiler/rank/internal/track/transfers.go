package track

import (
	"slices"

	"commlens/profiler/format"
	"commlens/profiler/rank/event"
	"commlens/profiler/rank/internal/stats"
)

const hasRequest = event.Posted | event.Persistent

// trafficOf returns the total that the bytes of an operation go to.
func trafficOf(peer *format.Peer, op event.Op) (*format.Traffic, stats.Direction) {
	switch op {
	case event.Send:
		return &peer.Sent, stats.Sent
	case event.Receive:
		return &peer.Received, stats.Received
	case event.Get:
		return &peer.Got, stats.Received
	}
	return &peer.Put, stats.Sent
}

// move counts one message, one-sided transfer or file access.
func (t *Tracker) move(site *stats.Site, direction stats.Direction, traffic *format.Traffic, bytes uint64) {
	traffic.Messages++
	traffic.Bytes += bytes
	site.Bytes[direction&1] += bytes
	site.AddSize(bytes)
	t.timeline.Now.Bytes[direction&1] += bytes
}

// transfer takes any record up to event.LastTransfer.
func (t *Tracker) transfer(to *route, e *event.Event, counted bool) {
	if t.trace != nil && e.Flags&event.Continued == 0 {
		t.trace.Call(to.site.Index, e)
	}
	switch e.Op {
	case event.Empty:
		if counted {
			to.site.EmptyPolls++
		}
	case event.Send, event.Receive, event.Collective, event.Put, event.Get, event.Fetch:
		t.begin(to, e, counted && e.Flags&event.Failed == 0)
	case event.Sync:
		if t.trace != nil {
			t.traceSync(e)
		}
	case event.Probe:
		t.probe(to.site, e, counted)
	case event.Read, event.Write:
		t.accessFile(to, e, counted)
	case event.Start:
		t.start(to.site, e, counted)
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
func (t *Tracker) begin(to *route, e *event.Event, counted bool) {
	var r *request
	if e.Flags&hasRequest != 0 {
		r = t.requests.post(to, e, counted)
	}
	if e.Flags&event.Persistent != 0 {
		r.blocks = slices.Clone(t.blocks)
		return
	}
	if t.trace != nil {
		t.traceTransfer(e, to, r)
		t.traceBlocks(t.blocks)
	}
	if e.Op == event.Collective {
		to.comm.sequence++
	}
	site := to.site
	switch {
	case !counted || r != nil && e.Op == event.Receive:
	case e.Op == event.Collective:
		t.together(site, to.comm.totals.of(site.Function), e.Peer, max(e.Exit, e.Enter)-e.Enter, e.Bytes, e.Detail, t.blocks)
		if e.Flags&event.Unsized != 0 {
			site.UnknownSizes++
		}
	case e.Flags&event.Unsized != 0:
		site.UnknownSizes++
		if to.peer != nil {
			to.peer.Received.Messages++
		}
	case to.peer != nil:
		traffic, direction := trafficOf(to.peer, e.Op)
		t.move(site, direction, traffic, e.Bytes)
		if e.Op == event.Fetch {
			t.move(site, stats.Received, &to.peer.Got, e.Detail)
		}
	}
}
