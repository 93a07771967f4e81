package profiler

import (
	"math"
	"math/bits"
	"slices"
	"sync/atomic"
	"time"
	"unsafe"

	"commlens/profiler/event"
	"commlens/profiler/format"
	"commlens/profiler/heap"
	"commlens/profiler/stats"
	"commlens/profiler/track"
)

// recorder turns records into totals.
type recorder struct {
	shared    *event.Process
	nsPerTick uint64 // as first measured, times 2^32; good enough for histograms
	records   uint64 // those that changed a total
	calls     uint64

	threads   []*thread // oldest first
	newest    *event.Ring
	life      lifecycle
	sites     sites
	regions   regions
	tracker   *track.Tracker
	symmetric heap.Heap
	timeline  stats.Timeline
	gaps      stats.Gaps
}

// thread is the worker's side of one ring.
type thread struct {
	ring       *event.Ring
	next, head uint64 // the records to take in this drain

	call    track.Call // its latest
	payload []byte
	path    []byte // of its next call
	region  *region
	open    []openRegion

	commTicks uint64
	last      *stats.Site // its latest communication
	lastTick  uint64
}

func newRecorder(shared *event.Process) *recorder {
	rate := rateAt(shared, shared.Now)
	r := &recorder{
		shared:    shared,
		nsPerTick: uint64(float64(rate) * (1 << 32)),
		timeline:  stats.NewTimeline(shared.Start.Ticks, uint64(float64(time.Millisecond)/float64(rate))),
	}
	r.sites.functionNames = shared.Functions
	r.regions.start()
	r.tracker = track.New(int(shared.WorldSize), &r.timeline, &r.gaps)
	return r
}

func rateAt(shared *event.Process, now event.Clock) stats.Rate {
	return stats.Rate(float64(max(now.MonotonicNs-shared.Start.MonotonicNs, 1)) / float64(max(now.Ticks-shared.Start.Ticks, 1)))
}

func (r *recorder) ns(ticks uint64) uint64 {
	high, low := bits.Mul64(ticks, r.nsPerTick)
	return high<<32 | low>>32
}

// drain takes the records of all threads in the order in which their calls
// returned, so a request is posted before another thread completes it. That
// holds only up to now, which was read before any ring was.
func (r *recorder) drain(now uint64) {
	r.findThreads()
	for _, t := range r.threads {
		t.head = atomic.LoadUint64(&t.ring.Head)
	}
	if len(r.threads) == 1 {
		now = math.MaxUint64
	}
	for {
		var first *thread
		earliest, second := now, now
		for _, t := range r.threads {
			if t.next == t.head {
				continue
			}
			if exit := t.ring.At(t.next).Exit; exit <= earliest {
				first, earliest, second = t, exit, earliest
			} else {
				second = min(second, exit)
			}
		}
		if first == nil {
			break
		}
		r.take(first, second)
	}
	for _, t := range r.threads {
		atomic.StoreUint64(&t.ring.Tail, t.next)
	}
}

func (r *recorder) findThreads() {
	newest := (*event.Ring)(atomic.LoadPointer((*unsafe.Pointer)(unsafe.Pointer(&r.shared.Rings))))
	known := len(r.threads)
	for ring := newest; ring != r.newest; ring = ring.Next {
		r.threads = slices.Insert(r.threads, known, &thread{ring: ring, region: r.regions.list[0]})
	}
	r.newest = newest
}

// take consumes a thread's records up to a tick. This loop is the Go half of
// the cost of a call.
func (r *recorder) take(t *thread, until uint64) {
	ring := event.Ring{Records: t.ring.Records, Mask: t.ring.Mask}
	next := t.next
	for ; next != t.head; next++ {
		e := ring.At(next)
		if e.Exit > until {
			break
		}
		if e.Flags&event.Continued == 0 {
			site := t.region.sites.Get(siteKey(e))
			if site == nil || t.path != nil {
				site = r.site(t, e)
			}
			t.call = track.Call{Site: site, Counted: !r.life.paused}
			if site.Communicates && r.life.measuring && e.Flags&(event.Nested|event.Failed) == 0 &&
				e.Enter >= r.timeline.Start && e.Exit < r.timeline.End && e.Enter <= e.Exit {
				ticks := e.Exit - e.Enter
				site.Time(ticks, r.ns(ticks))
				t.commTicks += ticks
				t.last, t.lastTick = site, e.Exit
				r.timeline.Now.CommTicks += ticks
				r.calls++
			} else {
				r.count(t, e)
			}
		}
		switch e.Op {
		case event.Call, event.Head:
		case event.Empty:
			if t.call.Counted {
				t.call.Site.EmptyPolls++
			}
		case event.Send:
			r.tracker.Send(t.call, e)
		case event.Receive:
			r.tracker.Receive(t.call, e)
		case event.Complete:
			r.tracker.Complete(e)
		case event.Collective:
			r.tracker.Collective(t.call, e)
		case event.Put, event.Get, event.Fetch:
			r.tracker.Access(t.call, e)
		default:
			r.apply(t, e)
		}
	}
	r.records += next - t.next
	t.next = next
}

// count times a call in the cases that take leaves out.
func (r *recorder) count(t *thread, e *event.Event) {
	site, exit := t.call.Site, max(e.Exit, e.Enter)
	r.calls++
	r.timeline.Reach(exit)
	if site.Class == format.ClassLifecycle || e.Op == event.Control {
		t.call.Counted = e.Op != event.Finalizing
	}
	if site.Communicates && e.Flags&event.Nested == 0 {
		t.last, t.lastTick = site, exit
		r.life.communicate()
		if enter := max(e.Enter, r.life.since); r.life.running && enter < exit {
			t.commTicks += exit - enter
			r.timeline.Communicate(enter, exit)
		}
	}
	if t.call.Counted {
		site.Time(exit-e.Enter, r.ns(exit-e.Enter))
		if e.Flags&event.Failed != 0 {
			site.Errors++
		}
	}
}

// apply takes the less common records.
func (r *recorder) apply(t *thread, e *event.Event) {
	if e.Op == event.Data {
		t.payload = append(t.payload, e.Payload()...)
		return
	}
	payload := t.payload
	t.payload = t.payload[:0]
	switch e.Op {
	case event.Frames:
		t.path = payload
	case event.Allocate:
		r.symmetric.Allocate(t.call.Site.Index, e.Object, e.Request, e.Bytes)
		r.timeline.SetHeap(r.symmetric.LiveBytes())
	case event.Free:
		r.symmetric.Free(e.Object)
		r.timeline.SetHeap(r.symmetric.LiveBytes())
	case event.RegionBegin:
		r.beginRegion(t, payload, e.Exit)
	case event.RegionEnd:
		r.endRegion(t, payload, e.Exit)
	case event.NewThread:
		r.closeRegions(t, 0, max(t.lastTick, r.life.since))
	case event.Control:
		r.life.control(e)
	case event.Init:
		r.life.init(e, string(payload))
	case event.Finalizing:
		r.life.beginFinalize(e, t.call.Site)
	case event.Finalize:
		r.life.endFinalize(e)
	case event.Unload:
		r.records--
		r.forgetAddresses()
	default:
		r.tracker.Apply(t.call, e, payload)
	}
}
