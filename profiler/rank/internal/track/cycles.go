package track

import (
	"math"
	"unsafe"

	"commlens/profiler/format"
	"commlens/profiler/rank/event"
	"commlens/profiler/rank/internal/stats"
)

// A cycle is a few records that come again and again, alike but for their times: a loop
// of polls, or an exchange in memory. It leaves the requests as it found them, so only its
// times need adding up, and the rest is a product.

// longestCycle is in records.
const longestCycle = 64

// beat is one record of a cycle.
type beat struct {
	like           event.Event // its first occurrence
	habit          *habit
	shortest, span uint64 // the habit's
	sized, named   bool   // whether Bytes and Detail matter, and whether Request does
	// request is what it posts, starts or completes. If that is still in flight when
	// the cycle ends, pending is the tracker's own.
	request request
	pending *request

	ticks uint64
	tally stats.Tally
}

// takeCycles goes on from takeByHabit for as many whole cycles as the records from i on
// repeat the latest ones. It returns where they end.
func (t *Tracker) takeCycles(records []event.Event, i int) int {
	t.cursor.repeats = false
	length := cycleLength(records, i)
	if length == 0 || !t.planCycle(records[i-length:i]) {
		return i
	}
	for {
		most := min((len(records)-i)/length, stats.TallyRoom)
		// A thread's calls end in order, so if the last lies within the run, all do.
		if most == 0 || records[i+most*length-1].Exit > t.cursor.End {
			return i
		}
		cycles := t.timeCycles(records[i:], most)
		if cycles > 0 {
			i += cycles * length
			t.addCycles(records[:i], uint64(cycles))
		}
		if cycles < most {
			return i
		}
	}
}

// cycleLength guesses how many records before i come again from i on; or returns 0.
func cycleLength(records []event.Event, i int) int {
	ahead := records[i:min(i+longestCycle, len(records))]
lengths:
	for length := 1; length <= min(i, len(ahead)); length++ {
		for j := range ahead {
			e, earlier := &ahead[j], &records[i+j-length]
			named := e.Flags&event.Posted != 0 || e.Op == event.Start || e.Op == event.Complete
			if lastWord(e) != lastWord(earlier) || e.Caller != earlier.Caller || e.Object != earlier.Object ||
				named && e.Request != earlier.Request {
				continue lengths
			}
		}
		return length
	}
	return 0
}

// planCycle describes records that takeByHabit has just taken, and reports whether
// they can be a cycle.
func (t *Tracker) planCycle(records []event.Event) bool {
	var site *stats.Site // the first record begins a call
	t.beats = t.beats[:0]
	for i := range records {
		e := &records[i]
		place, word := placeOf(e, site, t.cursor.Region)
		h := t.habits.byKey.Get(keyOf(e, place, word).hash())
		b := beat{like: *e, habit: h, shortest: h.shortest, span: h.span}
		if !h.timed {
			b.shortest, b.span = 0, math.MaxUint64
		}
		b.sized = h.action == doMove || h.action == doPost || h.action == doComplete
		b.named = h.action == doPost || h.action == doStart || h.action == doComplete
		switch site = h.site; h.action {
		case doPost:
			b.request = request{site: site, comm: h.comm, totals: h.peer, bytes: e.Bytes, peer: e.Peer, op: e.Op}
		case doStart:
			r := t.requests.byHandle.Get(e.Request)
			if r == nil || r.flags&event.Persistent == 0 || !r.isPlain() {
				return false
			}
			b.request = *r
			b.request.site = site
		}
		t.beats = append(t.beats, b)
	}
	return t.pairRequests()
}

// pairRequests reports whether each handle is begun and completed in turn.
func (t *Tracker) pairRequests() bool {
	for i := range t.beats {
		b := &t.beats[i]
		if !b.named {
			continue
		}
		j := (i + len(t.beats) - 1) % len(t.beats)
		for !t.beats[j].named || t.beats[j].like.Request != b.like.Request {
			j = (j + len(t.beats) - 1) % len(t.beats)
		}
		before, completes := &t.beats[j], b.habit.action == doComplete
		if completes == (before.habit.action == doComplete) {
			return false
		}
		if completes {
			if b.request = before.request; j > i {
				before.pending = t.requests.byHandle.Get(b.like.Request)
			}
		}
	}
	return true
}

// timeCycles returns how many cycles the records begin with, up to a most, and leaves
// their durations in the beats.
func (t *Tracker) timeCycles(records []event.Event, most int) int {
	for i := 0; i < len(t.beats) && most > 0; i++ {
		if count := t.beats[i].time(&records[i], len(t.beats), most, t.cursor.Bins); count < most {
			if most = count; i > 0 {
				i = -1 // the beats before this have counted too many
			}
		}
	}
	return most
}

// time goes through records at a distance, and returns how many are like the beat. It
// has few enough values to keep all in registers.
//
//go:noinline
func (b *beat) time(first *event.Event, distance, most int, bins *stats.DurationBins) int {
	step := uintptr(distance) * unsafe.Sizeof(*first)
	word, caller := lastWord(&b.like), b.like.Caller
	at, end := uintptr(0), uintptr(most)*step
	sum, tally := uint64(0), stats.Tally(0)
	for ; at < end; at += step {
		e := (*event.Event)(unsafe.Add(unsafe.Pointer(first), at))
		ticks := e.Exit - e.Enter
		if lastWord(e) != word || e.Caller != caller || e.Object != b.like.Object || ticks-b.shortest >= b.span ||
			b.sized && (e.Bytes != b.like.Bytes || e.Detail != b.like.Detail) || b.named && e.Request != b.like.Request {
			break
		}
		sum, tally = sum+ticks, tally+bins.Tally(ticks)
	}
	b.ticks, b.tally = sum, tally
	return int(at / step)
}

// addCycles applies the cycles with which records end.
func (t *Tracker) addCycles(records []event.Event, cycles uint64) {
	for i := range t.beats {
		b, place := &t.beats[i], len(records)-len(t.beats)+i
		h, e, r := b.habit, &records[place], &b.request
		if h.last = place + 1; h.timed {
			h.ticks += b.ticks
			h.site.AddTally(t.cursor.Bins, b.tally)
		}
		switch {
		case h.action == doPoll:
			h.alike += cycles
		case h.action == doMove || h.action == doPost && r.op == event.Send:
			h.addSizes()
			h.addUp()
			h.bytes, h.detail, h.alike = e.Bytes, e.Detail, cycles
		case h.action == doStart && r.op == event.Send && r.totals != nil:
			give(r.site, &t.timeline.Now, &r.totals.Sent, r.bytes, cycles)
		case h.action == doComplete && r.op == event.Receive && r.peer != format.NoRank:
			t.arrive(r, e.Peer, min(e.Bytes, r.bytes), cycles)
		}
		if b.pending != nil {
			if b.pending.since = e.Enter; h.action == doPost {
				b.pending.made = e.Exit
			}
		}
	}
}
