package track

import (
	"math"
	"math/bits"
	"unsafe"

	"commlens/profiler/format"
	"commlens/profiler/rank/event"
	"commlens/profiler/rank/internal/stats"
	"commlens/profiler/rank/internal/table"
)

// route is what the caller, the handle and the rank of a record stand for.
type route struct {
	site *stats.Site
	comm *communicator // nil for a record that begins no transfer between ranks
	peer *format.Peer  // nil for a wildcard or no peer

	// The rest is set for a route in the cache.
	key        routeKey
	action     action
	direction  stats.Direction
	traffic    *format.Traffic
	collective *collective
	root       *root
	sibling    *route // of the same communicator
	stepSite   int
	head       format.PartHead
}

// action says what a record does, if that is one of the commonest things.
type action uint8

const (
	doMove  action = iota // a send, receive, put or get that has no request
	doPost                // a send or receive with a request
	doStart               // of a persistent send or receive
	doComplete
	doPoll
	doCollective
	doNothing
	doOther
)

// routeKey has what a record's route depends on. Its place is the caller and the
// region, or the site's index if the record continues a call.
type routeKey struct{ place, object, word uint64 }

// lastWord returns a record's Peer, Function, Op and Flags, from the low bits up.
func lastWord(e *event.Event) uint64 { return *(*uint64)(unsafe.Pointer(&e.Peer)) }

// routed has all bits set for the operations whose Object and Peer make their route.
var routed = [256]uint64{
	event.Send: 1<<64 - 1, event.Receive: 1<<64 - 1, event.Collective: 1<<64 - 1,
	event.Put: 1<<64 - 1, event.Get: 1<<64 - 1, event.Fetch: 1<<64 - 1,
}

func keyOf(e *event.Event, site *stats.Site, region int) routeKey {
	if e.Flags&event.Continued != 0 {
		return keyAt(uint64(site.Index)^regionBits(region), e)
	}
	return keyAt(e.Caller^regionBits(region), e)
}

func keyAt(place uint64, e *event.Event) routeKey {
	const peerBits = 1<<32 - 1
	mask := routed[e.Op]
	return routeKey{place, e.Object & mask, lastWord(e) & (mask | ^uint64(peerBits))}
}

// hash is the key in the table, which cannot be the largest number. Only one route can have it.
func (k routeKey) hash() uint64 {
	return (k.place ^ k.object<<20 + k.word*0xc4ceb9fe1a85ec53) & math.MaxInt64
}

// Beyond maxRoutes, new kinds of record are not cached. After maxRefusals of those,
// the old routes make way.
const maxRoutes, maxRefusals = 1 << 14, 1 << 20

// routeCache spares a record the search for its site, communicator and peer.
type routeCache struct {
	byKey           table.Table[route]
	count, refusals int
	recent          [1 << recentBits]recentRoute
}

// recentRoute is the route of a record that had just these words, even where they mean nothing.
type recentRoute struct {
	routeKey
	route *route
}

const recentBits = 10

// regionBits keeps the places of a caller in different regions apart, and all from 0.
func regionBits(region int) uint64 { return ^(uint64(region)<<48 | uint64(region)<<8) }

func recentIndex(place uint64, e *event.Event) uint32 {
	return uint32(place^e.Object^bits.RotateLeft64(lastWord(e), 16)) * 0x9e3779b1 >> (32 - recentBits)
}

// find returns the cached route of a record that follows a call at a site, or nil.
func (c *routeCache) find(e *event.Event, site *stats.Site, region int) *route {
	key := keyOf(e, site, region)
	if r := c.byKey.Get(key.hash()); r != nil && r.key == key {
		return r
	}
	return nil
}

// ForgetRoutes must follow a change in what an address stands for.
func (t *Tracker) ForgetRoutes() {
	for r := range t.routes.byKey.All() {
		if r.comm != nil {
			r.comm.routes = nil
		}
		r.sibling = nil // a pending request keeps its own route alive, and no other
	}
	t.routes = routeCache{}
}

// forgetRoutesOf must follow the freeing of a communicator, or of one of its handles.
func (t *Tracker) forgetRoutesOf(c *communicator) {
	if c.routes != nil {
		clear(t.routes.recent[:])
	}
	for c.routes != nil {
		r := c.routes
		*t.routes.byKey.Find(r.key.hash()) = nil
		t.routes.count--
		c.routes, r.sibling = r.sibling, nil
	}
}

// CanRun reports whether a record is of a kind that TakeRun takes.
func CanRun(e *event.Event) bool {
	return (e.Op <= event.LastTransfer && e.Op != event.Head || e.Op == event.Repeats) && e.Flags&(event.Nested|event.Failed|event.Matched) == 0
}

// CacheRoute keeps the route of a record that has been applied at a site, if it can.
func (t *Tracker) CacheRoute(site *stats.Site, e *event.Event) {
	if !CanRun(e) || e.Op == event.Repeats || isFileCollective(site, e) {
		return
	}
	if t.routes.count >= maxRoutes {
		t.routes.refusals++
		if t.routes.refusals == maxRefusals {
			t.ForgetRoutes()
		}
		return
	}
	if c := t.objects.Get(e.Object); routed[e.Op] != 0 && e.Op < event.Put && (c == nil || !c.live) {
		return
	}
	r := t.findRoute(site, e)
	r.key, r.action = keyOf(e, site, site.Region), doOther
	r.chooseAction(e)
	if t.trace != nil {
		t.prepareStep(&r, e)
	}
	slot := t.routes.byKey.Place(r.key.hash())
	if *slot != nil {
		return // another has its hash
	}
	if r.comm != nil {
		r.sibling, r.comm.routes = r.comm.routes, &r
	}
	*slot = &r
	t.routes.count++
}

// findRoute takes the message of a matched receive out of the tracker.
func (t *Tracker) findRoute(site *stats.Site, e *event.Event) route {
	var c *communicator
	switch {
	case routed[e.Op] == 0:
		return route{site: site}
	case e.Flags&event.Matched != 0:
		c = t.takeMessage(e)
	case e.Op >= event.Put: // a context of no team numbers its PEs as the world does
		c = t.objects.Get(e.Object)
		if c == nil {
			c = &t.wholeWorld
		}
	default:
		c = t.communicator(e)
	}
	return t.routeFor(site, c, e)
}

func (r *route) chooseAction(e *event.Event) {
	flags := e.Flags &^ event.Continued
	isMessage := e.Op == event.Send || e.Op == event.Receive
	isMove := isMessage || e.Op == event.Put || e.Op == event.Get
	if isMove && r.peer != nil {
		r.traffic, r.direction = trafficOf(r.peer, e.Op)
	}
	switch {
	case isMessage && r.peer != nil && e.Flags == event.Posted:
		r.action = doPost
	case e.Op == event.Receive && e.Peer == format.AnyRank && e.Flags == event.Posted:
		r.action, r.direction = doPost, stats.Received
	case flags != 0:
	case e.Op == event.Start:
		r.action = doStart
	case isMove && r.peer != nil:
		r.action = doMove
	case isMove || e.Op == event.Call || e.Op == event.Sync:
		r.action = doNothing
	case e.Op == event.Complete:
		r.action = doComplete
	case e.Op == event.Empty:
		r.action = doPoll
	case e.Op == event.Collective && e.Flags == 0:
		r.action, r.collective = doCollective, r.comm.totals.of(r.site.Function)
		r.root = r.collective.root(e.Peer)
	}
}

// routeFor gives a collective no peer, since a root that rotates would make one of every rank.
func (t *Tracker) routeFor(site *stats.Site, c *communicator, e *event.Event) route {
	if e.Op == event.Collective {
		return route{site: site, comm: c}
	}
	return t.routeIn(site, c, e.Peer)
}

func (t *Tracker) routeIn(site *stats.Site, c *communicator, rank int32) route {
	r := route{site: site, comm: c}
	// An error handler can let a call to a rank that does not exist succeed.
	if rank >= 0 && (rank < c.peers.size || c.peers.size == 0) {
		r.peer = t.peer(c, rank)
	}
	return r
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
