package track

import (
	"commlens/profiler/format"
	"commlens/profiler/rank/event"
	"commlens/profiler/rank/internal/stats"
)

// Run is a stretch of one thread's records that change nothing but totals.
type Run struct {
	Region     int
	Start, End uint64 // the ticks between which its calls must lie
	Bins       stats.DurationBins
	Site       *stats.Site // of the thread's latest call

	// TakeRun sets the rest.
	CommTicks uint64
	LastTick  uint64 // the end of the latest communication, or 0
	LastSite  int    // the index of its site
	Uncached  bool   // it ended at a record whose route is not in the cache

	regionBits uint64
}

// outcome says why takeCommon stopped at a record.
type outcome uint8

const (
	tookAll   outcome = iota
	tooLate           // the call lies outside the run
	uncached          // its route is not in the cache
	onlyTimed         // it is left to transfer
)

// TakeRun counts, times and applies the leading records whose routes are cached, and
// returns how many there were.
func (t *Tracker) TakeRun(records []event.Event, run *Run) (done int) {
	records = startingInTime(records, run.Start)
	t.run, t.run.regionBits = *run, regionBits(run.Region)
	for done < len(records) && !t.run.Uncached {
		batch := records[done:]
		if t.trace != nil {
			batch = batch[:min(len(batch), len(t.steps))]
		}
		taken, stop := t.takeCommon(batch)
		if t.trace != nil {
			t.traceSteps(batch[:taken])
		}
		done += taken
		switch stop {
		case tooLate:
			records = records[:done]
		case uncached:
			t.run.Uncached = true
		case onlyTimed:
			to := t.routes.find(&records[done], t.run.Site, run.Region)
			if to == nil { // a completion needs no more than its site
				to = &route{site: t.run.Site}
			}
			t.transfer(to, &records[done], true)
			done++
		}
	}
	*run = t.run
	return done
}

// startingInTime returns leading records of which no call began before a tick. A later
// call begins after the one before it, since nested calls are not cached. The search for
// the first is short, because each record of a long call may begin a new run.
func startingInTime(records []event.Event, start uint64) []event.Event {
	const maxSearch = 128
	for i := range records {
		beginsCall := records[i].Flags&event.Continued == 0
		if beginsCall && records[i].Enter >= start {
			break
		}
		if beginsCall || i == maxSearch {
			return records[:i]
		}
	}
	return records
}

// takeCommon is the Go half of the cost of a call. It calls only what is inlined, and so
// keeps its state in registers. For a trace, it fills in t.steps.
func (t *Tracker) takeCommon(records []event.Event) (taken int, stop outcome) {
	site := t.run.Site
next:
	for ; taken < len(records); taken++ {
		e := &records[taken]
		var r *route
		place := e.Caller
		if e.Flags&event.Continued != 0 {
			if e.Op == event.Complete && e.Flags == event.Continued {
				if t.trace != nil {
					t.step(taken).Site = format.None
				}
				goto complete
			}
			if e.Op == event.Repeats {
				if e.Exit > t.run.End || e.Enter < t.run.Start {
					stop = tooLate
					break
				}
				repeats, before := e.Repeats(), site.Ticks
				for _, repeat := range repeats {
					site.Time(t.run.Bins, uint64(repeat.Ticks))
				}
				if site.Communicates {
					t.run.CommTicks += site.Ticks - before
					t.run.LastSite, t.run.LastTick = site.Index, e.Exit
				}
				if event.Op(e.Function) == event.Empty {
					site.EmptyPolls += uint64(len(repeats))
				}
				if t.trace != nil {
					t.step(taken).Site = site.Index
				}
				continue
			}
			place = uint64(site.Index)
		}
		place ^= t.run.regionBits
		if recent := &t.routes.recent[recentIndex(place, e)]; recent.routeKey == (routeKey{place, e.Object, lastWord(e)}) {
			r = recent.route
		} else {
			key := keyAt(place, e)
			if r = t.routes.byKey.Get(key.hash()); r == nil || r.key != key {
				stop = uncached
				break
			}
			*recent = recentRoute{routeKey{place, e.Object, lastWord(e)}, r}
		}
		if e.Flags&event.Continued == 0 {
			if e.Exit > t.run.End || e.Exit < e.Enter {
				stop = tooLate
				break
			}
			site = r.site
			ticks := e.Exit - e.Enter
			if site.Communicates {
				t.run.CommTicks += ticks
				t.run.LastSite, t.run.LastTick = site.Index, e.Exit
			}
			site.Time(t.run.Bins, ticks)
		}
		if t.trace != nil {
			s := t.step(taken)
			s.Site, s.PartHead = r.stepSite, r.head
			s.Enter, s.Exit, s.Bytes, s.Detail = e.Enter, e.Exit, e.Bytes, e.Detail
		}

		if r.action == doMove {
			t.move(site, r.direction, r.traffic, e.Bytes)
			continue
		}
		if r.action == doPost {
			slot := t.requests.slotFor(e.Request)
			if slot.route != nil {
				stop = onlyTimed
				break
			}
			slot.route = r
			slot.posting = *e
			if t.trace != nil {
				t.requestNumber++
				slot.number, t.step(taken).Request = t.requestNumber, t.requestNumber
			}
			if r.direction == stats.Sent {
				t.move(site, stats.Sent, r.traffic, e.Bytes)
			}
			continue
		}
		if r.action == doNothing {
			continue
		}
		if r.action == doPoll {
			site.EmptyPolls++
			continue
		}
		switch r.action {
		case doComplete:
		case doCollective:
			size := max(e.Bytes, e.Detail)
			sizes, class := r.root.sizes, uint(stats.SizeClass(size))
			if class >= uint(len(sizes)) {
				stop = onlyTimed
				break next
			}
			sizes[class].count++
			sizes[class].bytes += size
			r.collective.add(1, e.Exit-e.Enter, e.Bytes, e.Detail)
			site.Exchange(&t.timeline.Now, e.Bytes, e.Detail)
			if t.trace != nil {
				t.step(taken).Sequence = r.comm.sequence
			}
			r.comm.sequence++
			continue
		case doStart:
			held := t.requests.byHandle.Get(e.Request)
			if held == nil || held.started == nil || held.started.site != site || held.active || held.made > e.Enter ||
				e.Object != e.Request || !held.comm.live || t.requests.isStacked(e.Request) {
				stop = onlyTimed
				break next
			}
			slot := t.requests.slotFor(e.Request)
			if slot.route != nil {
				stop = onlyTimed
				break next
			}
			slot.route = held.started
			slot.posting = *e
			slot.posting.Exit, slot.posting.Bytes = held.made, held.bytes
			if t.trace != nil {
				t.requestNumber++
				s := t.step(taken)
				slot.number, s.Request = t.requestNumber, t.requestNumber
				s.PartHead, s.Bytes, s.Detail = held.started.head, held.bytes, held.detail
			}
			if held.op == event.Send {
				t.move(site, stats.Sent, held.started.traffic, held.bytes)
			}
			continue
		default:
			stop = onlyTimed
			break next
		}

	complete:
		slot := t.requests.slotOf(e.Request)
		posted := slot.route
		if posted == nil || slot.posting.Request != e.Request || slot.posting.Exit > e.Enter {
			stop = onlyTimed
			break
		}
		source := posted.peer
		if source == nil { // a receive from any source
			members := &posted.comm.peers.head
			source = t.peers.Get(uint64(uint32(members.first + e.Peer*members.stride)))
			if source == nil || uint32(e.Peer) >= uint32(members.count) {
				stop = onlyTimed
				break
			}
		}
		t.requests.free(slot, e.Request)
		if posted.direction == stats.Sent {
			if t.trace != nil {
				s := t.step(taken)
				s.PartHead, s.Request = t.sendEnd, slot.number
			}
			continue
		}
		bytes := min(e.Bytes, slot.posting.Bytes)
		if t.trace != nil {
			s := t.step(taken)
			s.PartHead, s.Request, s.Bytes, s.Detail = t.receiveEnd, slot.number, bytes, e.Detail
			s.Peer = int32(source.Rank)
		}
		t.move(posted.site, stats.Received, &source.Received, bytes)
	}
	t.run.Site = site
	return taken, stop
}

func (t *Tracker) step(taken int) *format.Step { return &t.steps[uint(taken)%format.MaxSteps] }
