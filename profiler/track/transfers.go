package track

import (
	"commlens/profiler/event"
	"commlens/profiler/format"
	"commlens/profiler/stats"
)

const hasRequest = event.Posted | event.Persistent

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
	t.timeline.Now.Sent += bytes
	site.Sizes.Add(bytes)
}

func (t *Tracker) obtain(site *stats.Site, traffic *format.Traffic, bytes uint64) {
	traffic.Messages++
	traffic.Bytes += bytes
	site.Received += bytes
	t.timeline.Now.Received += bytes
	site.Sizes.Add(bytes)
}

// Send takes a Send record. A send counts when it begins, since its request may
// be freed, and is taken back if it turns out to be cancelled.
func (t *Tracker) Send(call Call, e *event.Event) {
	if e.Flags&hasRequest != 0 {
		t.post(call, e, t.communicator(e.Object))
	} else if e.Peer >= 0 && call.Counted {
		t.give(call.Site, &t.peer(t.communicator(e.Object), e.Peer).Sent, e.Bytes)
	}
}

// Receive takes a Receive record. A receive counts when it is complete.
func (t *Tracker) Receive(call Call, e *event.Event) {
	var c *communicator
	if e.Flags&event.Matched == 0 {
		c = t.communicator(e.Object)
	} else if c = t.takeMessage(e); c == nil {
		c = t.unknownCommunicator(e.Peer != format.NoRank && e.Flags&hasRequest == 0)
	}
	if e.Flags&hasRequest != 0 {
		t.post(call, e, c)
	} else if e.Peer >= 0 && call.Counted {
		t.obtain(call.Site, &t.peer(c, e.Peer).Received, e.Bytes)
	}
}

// Access takes a Put, Get or Fetch record. It counts at once, since its
// size is known and it cannot be cancelled.
func (t *Tracker) Access(call Call, e *event.Event) {
	if e.Flags&event.Posted != 0 {
		t.post(call, e, nil)
	}
	if e.Peer < 0 || !call.Counted {
		return
	}
	// A context of no team numbers its PEs as the world does.
	c := t.objects.Get(e.Object)
	if c == nil {
		c = &t.wholeWorld
	}
	peer := t.peer(c, e.Peer)
	switch e.Op {
	case event.Put:
		t.give(call.Site, &peer.Put, e.Bytes)
	case event.Get:
		t.obtain(call.Site, &peer.Got, e.Bytes)
	default:
		t.give(call.Site, &peer.Put, e.Bytes)
		t.obtain(call.Site, &peer.Got, e.Detail)
	}
}

// Collective takes a Collective record.
func (t *Tracker) Collective(call Call, e *event.Event) {
	c := t.communicator(e.Object)
	if e.Flags&hasRequest != 0 {
		t.post(call, e, c)
		if e.Flags&event.Persistent != 0 {
			return
		}
	}
	c.sequence++
	if !call.Counted {
		return
	}
	if e.Flags&event.Unsized != 0 {
		call.Site.UnknownSizes++
	}
	t.together(call.Site, c.totals.of(call.Site.Function), e, e.Bytes, e.Detail, call.Site.Collective)
}

func (t *Tracker) together(site *stats.Site, totals *collective, e *event.Event, given, obtained uint64, sized bool) {
	totals.count++
	totals.ticks += max(e.Exit, e.Enter) - e.Enter
	totals.given += given
	totals.obtained += obtained
	site.Sent += given
	site.Received += obtained
	t.timeline.Now.Sent += given
	t.timeline.Now.Received += obtained
	if sized {
		site.Sizes.Add(max(given, obtained))
	}
}
