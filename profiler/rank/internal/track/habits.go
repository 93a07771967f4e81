package track

import (
	"math"
	"unsafe"

	"commlens/profiler/format"
	"commlens/profiler/rank/event"
	"commlens/profiler/rank/internal/stats"
	"commlens/profiler/rank/internal/table"
)

// habit stands for the records of one site, communicator and peer. It knows which
// habit came next last time, so a program's loop needs no look-up; and it only
// counts its records, until the end of a run settles them.
type habit struct {
	// As its latest record had them, even where they mean nothing.
	caller, object, word uint64
	next                 *habit
	site                 *stats.Site
	shortest, span       uint64 // the site's TallyRange, when it was last asked for
	action               action
	timed                bool // it begins a call

	last                 int // its latest record in this run, counted from 1
	ticks                uint64
	tally                stats.Tally
	bytes, detail, alike uint64 // the size of its latest records, and how many those are
	messages             uint64 // those before them
	given, obtained      uint64

	op      event.Op
	key     habitKey
	comm    *communicator
	peer    *format.Peer // nil for a wildcard or no peer
	totals  *collective
	sibling *habit // of the same communicator
	used    *habit // the next that has records to settle
}

// action is what is left to do for a record once it has been timed.
type action uint8

const (
	doMove action = iota // count its size
	doPoll
	doNothing
	doPost
	doComplete
	doStart
	doOther // whatever transfer does
)

// habitKey has what matters of a record. Its place is the caller and the region,
// or the site's index if the record continues a call.
type habitKey struct{ place, object, word uint64 }

// lastWord returns a record's Peer, Function, Op and Flags, from the low bits up.
func lastWord(e *event.Event) uint64 { return *(*uint64)(unsafe.Pointer(&e.Peer)) }

const peerBits, functionBits = 1<<32 - 1, (1<<16 - 1) << 32

// isRouted reports whether a record's habit depends on its communicator and peer.
func isRouted(e *event.Event) bool {
	return e.Op-event.Send <= event.Get-event.Send && e.Flags&^(event.Continued|event.Posted) == 0
}

func placeOf(e *event.Event, site *stats.Site, region int) (place, word uint64) {
	if e.Flags&event.Continued != 0 {
		return uint64(site.Index) ^ uint64(region)<<48, lastWord(e) &^ functionBits
	}
	return e.Caller ^ uint64(region)<<48, lastWord(e)
}

func keyOf(e *event.Event, place, word uint64) habitKey {
	if isRouted(e) {
		return habitKey{place, e.Object, word}
	}
	return habitKey{place, 0, word &^ peerBits}
}

func (k habitKey) hash() uint64 {
	return (k.place + k.object*0xff51afd7ed558ccd + k.word*0xc4ceb9fe1a85ec53) >> 1
}

// Beyond maxHabits, new kinds of record go without. After maxRefusals of those,
// the old habits make way.
const maxHabits, maxRefusals = 1 << 14, 1 << 20

type habits struct {
	byKey           table.Table[habit]
	count, refusals int
	first           habit // stands before a run
}

// noHabit is a guess that is always wrong.
var noHabit = &habit{word: math.MaxUint64}

// ForgetHabits must follow a change in what an address stands for.
func (t *Tracker) ForgetHabits() {
	for h := range t.habits.byKey.All() {
		if h.comm != nil {
			h.comm.habits = nil
		}
		*h = *noHabit // or a request that names it would keep all that it leads to
	}
	t.habits = habits{}
}

// forgetHabitsOf must follow the freeing of a communicator, or of one of its handles.
func (t *Tracker) forgetHabitsOf(c *communicator) {
	for h := c.habits; h != nil; {
		if place := t.habits.byKey.Find(h.key.hash()); place != nil && *place == h {
			*place = nil
			t.habits.count--
		}
		sibling := h.sibling
		*h, h = *noHabit, sibling // others may still guess it, and requests name it
	}
	c.habits = nil
}

// Learn makes a habit of a record that has been applied at a site, if it can.
func (t *Tracker) Learn(site *stats.Site, e *event.Event) {
	if e.Op > event.LastTransfer || e.Flags&(event.Nested|event.Failed) != 0 {
		return
	}
	if t.habits.count >= maxHabits {
		if t.habits.refusals++; t.habits.refusals == maxRefusals {
			t.ForgetHabits()
		}
		return
	}
	var to route
	if isRouted(e) {
		c := t.objects.Get(e.Object)
		if c == nil && e.Op >= event.Put {
			c = &t.wholeWorld
		} else if c == nil || !c.live {
			return
		}
		to = t.routeIn(c, e)
	}
	place, word := placeOf(e, site, site.Region)
	key := keyOf(e, place, word)
	slot := t.habits.byKey.Place(key.hash())
	if *slot != nil {
		return // another has its hash
	}
	h := &habit{
		word: math.MaxUint64, next: noHabit, site: site, timed: e.Flags&event.Continued == 0,
		action: actionOf(e, to), op: e.Op, key: key, comm: to.comm, peer: to.peer,
	}
	if h.action == doMove && e.Op == event.Collective {
		h.totals = to.comm.totals.of(site.Function)
	}
	if to.comm != nil {
		h.sibling, to.comm.habits = to.comm.habits, h
	}
	*slot = h
	t.habits.count++
}

func actionOf(e *event.Event, to route) action {
	switch plain := e.Flags&^event.Continued == 0; {
	case to.comm != nil && !plain && e.Op <= event.Receive:
		return doPost
	case !plain || e.Op == event.Collective && e.Flags != 0:
	case to.comm != nil:
		return doMove
	case e.Op == event.Call:
		return doNothing
	case e.Op == event.Empty:
		return doPoll
	case e.Op == event.Complete:
		return doComplete
	case e.Op == event.Start:
		return doStart
	}
	return doOther
}

// addUp moves the records that were alike into the habit's sums.
func (h *habit) addUp() {
	h.messages += h.alike
	h.given += h.alike * h.bytes
	h.obtained += h.alike * h.detail
	h.alike = 0
}

// addSizes puts the records that were alike in the site's histogram.
func (h *habit) addSizes() {
	size, counts := h.bytes, h.peer != nil
	if h.totals != nil {
		size |= h.detail // as long as the greater
		counts = size != 0
	}
	if counts {
		h.site.AddSizes(size, h.alike)
	}
}

// settle adds what a habit has counted in a run to the totals.
func (h *habit) settle(bin *stats.Bin, bins *stats.DurationBins) {
	site := h.site
	site.Ticks += h.ticks
	site.AddTally(bins, h.tally)
	if h.action == doPoll {
		site.EmptyPolls += h.alike
		h.alike = 0
	} else if h.alike > 0 {
		h.addSizes()
		h.addUp()
		h.settleTraffic(bin)
		h.messages, h.given, h.obtained = 0, 0, 0
	}
	h.ticks, h.tally, h.last = 0, 0, 0
}

func (h *habit) settleTraffic(bin *stats.Bin) {
	var traffic *format.Traffic
	sent, received := h.given, uint64(0)
	switch {
	case h.totals != nil:
		h.comm.sequence += h.messages
		h.totals.add(h.messages, h.ticks, h.given, h.obtained)
		h.site.Move(bin, h.given, h.obtained)
		return
	case h.peer == nil:
		return
	case h.op == event.Send:
		traffic = &h.peer.Sent
	case h.op == event.Put:
		traffic = &h.peer.Put
	case h.op == event.Receive:
		traffic, sent, received = &h.peer.Received, 0, h.given
	default:
		traffic, sent, received = &h.peer.Got, 0, h.given
	}
	traffic.Messages += h.messages
	traffic.Bytes += h.given
	h.site.Move(bin, sent, received)
}
