package track

import (
	"commlens/profiler/rank/event"
	"commlens/profiler/rank/internal/stats"
)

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
	Uncached  bool // it ended at a record whose route is not in the cache
}

// TakeRun counts, times and applies the leading records whose routes are cached, and
// returns how many there were. This loop is the Go half of the cost of a call.
func (t *Tracker) TakeRun(records []event.Event, run *Run) int {
	for i := range records {
		e := &records[i]
		place := e.Caller
		if e.Flags&event.Continued != 0 {
			if e.Op == event.Complete {
				t.complete(e)
				continue
			}
			place = uint64(run.Site.Index)
		}
		key := keyOf(e, place, run.Region)
		r := t.routes.byKey.Get(key.hash())
		if r == nil || r.key.place != key.place || r.key.object != key.object || r.key.word != key.word {
			run.Uncached = true
			return i
		}
		if e.Flags&event.Continued == 0 {
			if e.Enter < run.Start || e.Exit > run.End || e.Exit < e.Enter {
				return i
			}
			run.Site = r.site
			r.site.Time(run.Bins, e.Exit-e.Enter)
			if r.site.Communicates {
				run.CommTicks += e.Exit - e.Enter
				run.LastSite, run.LastTick = r.site, e.Exit
			}
		}
		if r.traffic != nil && t.trace == nil {
			t.move(r.site, r.direction, r.traffic, e.Bytes)
		} else {
			t.transfer(r, e, true)
		}
	}
	return len(records)
}
