package track

import (
	"commlens/profiler/format"
	"commlens/profiler/rank/event"
	"commlens/profiler/rank/internal/stats"
)

// This file is the Go half of the cost of a call.

// TracedRun is the most records that TakeRun may be given while there is a trace.
const TracedRun = 256

// Run is a stretch of one thread's records that change nothing but totals.
type Run struct {
	Region     int
	Start, End uint64 // the ticks between which its calls must lie
	Bins       *stats.DurationBins
	Site       *stats.Site // of the thread's latest call

	// TakeRun sets the rest.
	CommTicks uint64
	LastSite  *stats.Site // of the latest communication
	LastTick  uint64
	OneSided  bool // it may have had a put or a get
	Unlike    bool // it ended at a record that has no habit
}

// TakeRun counts, times and applies the leading records that have a habit, and
// returns how many there were.
func (t *Tracker) TakeRun(records []event.Event, run *Run) (done int) {
	for done < len(records) {
		rest := records[done:]
		t.habits.first.site, t.habits.first.next = run.Site, noHabit
		t.cursor = cursor{Run: *run, previous: &t.habits.first}
		var taken int
		if t.trace == nil {
			for {
				if taken = takeByHabit[untraced](t, rest, taken); !t.cursor.repeats {
					break
				}
				taken = t.takeCycles(rest, taken)
			}
		} else if t.cursor.polls = isPoll(&rest[0]); t.cursor.polls {
			taken = takeByHabit[traced](t, rest, 0)
			for i := range taken {
				t.trace.Call(t.steps[i].Site, &rest[i])
			}
		} else if t.trace.Ready(&rest[0]) {
			taken = takeByHabit[traced](t, rest, 0)
			t.trace.Steps(t.steps[:taken])
		}
		t.settleRun(rest, run)
		if done += taken; t.cursor.turned {
			continue
		} else if !t.cursor.timed {
			break
		}
		run.OneSided = true
		t.transfer(Call{run.Site, true}, &records[done])
		done++
	}
	return done
}

// cursor is the state of takeByHabit. It lies in the tracker, since that leaves
// the loop more registers.
type cursor struct {
	Run
	previous *habit
	used     *habit // the first that has records to settle
	repeats  bool   // it stopped at a call that has come often, to look for a cycle
	timed    bool   // the record at which it stopped has yet to be applied, but no more
	// A trace folds polls, so it takes them apart from other calls.
	polls, turned bool
}

func isPoll(e *event.Event) bool { return e.Op == event.Empty && e.Flags == 0 }

func (t *Tracker) settleRun(records []event.Event, run *Run) {
	run.Site, run.Unlike = t.cursor.previous.site, t.cursor.Unlike
	last := 0
	for h := t.cursor.used; h != nil; h, h.used = h.used, nil {
		if h.timed && h.site.Communicates {
			if run.CommTicks += h.ticks; h.last > last {
				last, run.LastSite, run.LastTick = h.last, h.site, records[h.last-1].Exit
			}
		}
		run.OneSided = run.OneSided || h.op == event.Put || h.op == event.Get
		h.settle(&t.timeline.Now, run.Bins)
	}
}

// The compiler makes a copy of takeByHabit for each of these, without the
// other's branches.
type (
	untraced [0]byte
	traced   [1]byte
)

// takeByHabit takes the records from i on that need no allocation and no special
// case, and returns where they end. It repeats that much of transfer because
// a loop without a call in it takes half the time. When traced, it also describes
// each record in t.steps.
func takeByHabit[mode untraced | traced](t *Tracker, records []event.Event, i int) int {
	var which mode
	tracing, c := len(which) > 0, &t.cursor
	h := c.previous
	for ; i < len(records); i++ {
		e, guess := &records[i], h.next
		if tracing && isPoll(e) != c.polls {
			c.turned = true
			break
		}
		if guess.word != lastWord(e) || guess.caller != e.Caller || guess.object != e.Object {
			place, word := placeOf(e, h.site, c.Region)
			key := keyOf(e, place, word)
			if guess = t.habits.byKey.Get(key.hash()); guess == nil || guess.key.place != key.place || guess.key.object != key.object || guess.key.word != key.word {
				c.Unlike = true
				break
			}
			h.next, guess.word, guess.caller, guess.object = guess, lastWord(e), e.Caller, e.Object
		}

		if guess.timed {
			if e.Enter < c.Start || e.Exit > c.End {
				break
			}
			ticks := e.Exit - e.Enter
			if ticks-guess.shortest < guess.span {
				if guess.tally.Full() {
					guess.site.AddTally(c.Bins, guess.tally)
					if guess.tally = 0; !tracing {
						c.repeats = true
						break
					}
				}
				guess.tally += c.Bins.Tally(ticks)
			} else if e.Exit >= e.Enter {
				guess.site.Count(c.Bins, ticks)
				guess.shortest, guess.span = guess.site.TallyRange(c.Bins)
			} else {
				break
			}
			guess.ticks += ticks
		}
		if h = guess; h.last == 0 {
			h.used, c.used = c.used, h
		}
		h.last = i + 1

		var step *format.TraceStep
		if tracing {
			step = &t.steps[uint(i)%TracedRun]
			step.Site, step.Enter, step.Exit, step.HasPart = format.None, e.Enter, e.Exit, h.action != doNothing
			if h.timed {
				step.Site = h.site.Index
			}
			if h.comm != nil {
				if step.Comm = h.comm.traced; step.Comm == nil {
					goto unusual
				}
				step.Kind, step.Request, step.Peer, step.Bytes, step.Detail = partKinds[e.Op], 0, worldRank(h.peer, e.Peer), e.Bytes, e.Detail
			}
		}

		if h.action != doMove {
			if h.action == doPoll && (!tracing || c.polls) {
				h.alike++
				continue
			}
			if h.action == doComplete {
				link := t.requests.byHandle.Find(e.Request)
				if link == nil || *link == nil {
					goto unusual
				}
				r := *link
				if r.made > e.Enter || !r.plain {
					goto unusual
				}
				peer, bytes, tag := format.NoRank, uint64(0), uint64(0)
				if r.op == event.Receive {
					from := r.totals
					if from == nil && r.peer != format.NoRank {
						if members := &r.comm.peers.head; r.peer == format.AnyRank && uint32(e.Peer) < uint32(members.count) {
							from = t.peers.Get(uint64(uint32(members.first + e.Peer*members.stride)))
						}
						if from == nil {
							goto unusual
						}
					}
					if from != nil {
						peer, bytes, tag = from.Rank, min(e.Bytes, r.bytes), e.Detail
						obtain(r.site, &t.timeline.Now, &from.Received, bytes, 1)
					}
				}
				if tracing {
					step.Kind, step.Request, step.Peer, step.Bytes, step.Detail = format.PartComplete, r.number, peer, bytes, tag
				}
				if r.active, r.plain = false, false; r.flags&event.Persistent == 0 {
					t.requests.remove(link)
				}
				continue
			}
			if h.action == doNothing {
				continue
			}
			if h.action == doStart && !tracing {
				r := t.requests.byHandle.Get(e.Request)
				if r == nil || r.made > e.Enter || r.op > event.Receive || e.Object != e.Request {
					goto unusual
				}
				r.restart(Call{h.site, true}, e)
				if r.op == event.Send && r.totals != nil {
					give(h.site, &t.timeline.Now, &r.totals.Sent, r.bytes, 1)
				}
				continue
			}
			if h.action != doPost {
				goto unusual
			}
			place, r := t.requests.byHandle.Find(e.Request), t.requests.spare
			if place == nil || r == nil || *place != nil && (*place).depth >= maxSharing {
				goto unusual
			}
			t.requests.push(place, r)
			r.made, r.since, r.bytes, r.detail = e.Exit, e.Enter, e.Bytes, e.Detail
			r.active, r.counted, r.cancelled, r.plain = true, true, false, true
			if r.habit != h {
				r.habit, r.site, r.comm, r.totals = h, h.site, h.comm, h.peer
				r.peer, r.op, r.flags = e.Peer, e.Op, e.Flags
			}
			if tracing {
				t.requestNumber++
				r.number, step.Request = t.requestNumber, t.requestNumber
			}
			if h.op == event.Receive {
				continue
			}
		}
		if h.bytes != e.Bytes || h.detail != e.Detail {
			h.addSizes()
			h.addUp()
			h.bytes, h.detail = e.Bytes, e.Detail
		}
		h.alike++
	}
	c.previous = h
	return i
unusual:
	c.previous, c.timed = h, true
	return i
}
