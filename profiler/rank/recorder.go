package rank

import (
	"encoding/binary"
	"math"
	"slices"
	"sync/atomic"
	"time"
	"unsafe"

	"commlens/profiler/format"
	"commlens/profiler/rank/event"
	"commlens/profiler/rank/internal/sample"
	"commlens/profiler/rank/internal/stats"
	"commlens/profiler/rank/internal/track"
)

// recorder turns records into totals.
type recorder struct {
	shared       *event.Process
	firstRate    stats.Rate // as first measured; good enough for histograms
	durationBins stats.DurationBins
	records      uint64 // those that changed a total

	threads  []*thread // oldest first
	newest   *event.Ring
	life     lifecycle
	overlap  overlap
	sites    sites
	regions  regions
	tracker  *track.Tracker
	memory   memory
	trace    *tracer         // nil unless tracing
	sampler  *sample.Sampler // nil if sampling is off
	timeline stats.Timeline
	gaps     stats.Gaps

	variables []format.Variable
}

// overlap counts the time in which a call coincided with another thread's. It
// sees calls in the order of their exits, and takes everything before the latest
// exit as busy, so it may count too much but never too little.
type overlap struct{ ticks, lastExit uint64 }

func (o *overlap) add(enter, exit uint64) {
	o.ticks += max(min(o.lastExit, exit), enter) - enter
	o.lastExit = max(o.lastExit, exit)
}

// thread is the worker's side of one ring.
type thread struct {
	index      int
	ring       *event.Ring
	next, head uint64 // the records to take in this drain
	growing    growing

	call     track.Call // its latest
	payload  []byte
	counters []uint64 // of the burst before its next call
	paths    [][]byte // of the calls that it is in, outermost first
	region   *region
	open     []openRegion

	commTicks uint64
	last      *stats.Site // its latest communication
	lastTick  uint64
}

func newRecorder(shared *event.Process) *recorder {
	rate := rateAt(shared, shared.Now)
	r := &recorder{
		shared:       shared,
		firstRate:    rate,
		durationBins: stats.NewDurationBins(rate),
		timeline:     stats.NewTimeline(shared.Start.Ticks, uint64(float64(time.Millisecond)/float64(rate))),
	}
	r.sites.functionNames = shared.Functions
	r.regions.start()
	r.startMemory()
	r.tracker = track.New(int(shared.WorldSize), &r.timeline, &r.gaps)
	return r
}

func rateAt(shared *event.Process, now event.Clock) stats.Rate {
	return stats.Rate(float64(max(now.MonotonicNs-shared.Start.MonotonicNs, 1)) / float64(max(now.Ticks-shared.Start.Ticks, 1)))
}

// drain takes the records of all threads in the order in which their calls
// returned, so a request is posted before another thread completes it. That
// holds only up to now, which was read before any ring was. It returns the
// greatest share of a ring that was in use.
func (r *recorder) drain(now uint64) (share float64) {
	r.findThreads()
	for _, t := range r.threads {
		t.head = atomic.LoadUint64(&t.ring.Head)
		share = max(share, float64(t.head-t.next)/float64(atomic.LoadUint64(&t.ring.Mask)+1))
	}
	r.drainMemory()
	for _, t := range r.threads {
		if t.growing.record != nil {
			r.takeRepeats(t, t.next)
		}
	}
	if len(r.threads) == 1 {
		now = math.MaxUint64
	}
	r.takeSamples(now)
	r.takeUntil(now)
	for _, t := range r.threads {
		atomic.StoreUint64(&t.ring.Tail, t.tail())
	}
	r.checkTrace()
	return share
}

// takeUntil takes the records that end by a tick.
func (r *recorder) takeUntil(tick uint64) {
	for {
		var first *thread
		earliest, second := tick, tick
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
			return
		}
		if r.trace != nil {
			r.trace.Thread(first.index)
		}
		r.take(first, second)
	}
}

func (r *recorder) findThreads() {
	newest := (*event.Ring)(atomic.LoadPointer((*unsafe.Pointer)(unsafe.Pointer(&r.shared.Rings))))
	known := len(r.threads)
	for ring := newest; ring != r.newest; ring = ring.Next {
		r.threads = slices.Insert(r.threads, known, &thread{ring: ring, region: r.regions.list[0]})
	}
	for i, t := range r.threads[known:] {
		t.index = known + i
	}
	r.newest = newest
}

// takeOne takes a record of any kind.
func (r *recorder) takeOne(t *thread, e *event.Event) {
	if e.Flags&event.Continued == 0 {
		t.call = track.Call{Site: r.site(t.region, e, t.takePath(e)), Counted: !r.life.paused}
		r.count(t, e)
		if r.trace != nil && e.Flags&event.Nested == 0 {
			r.trace.Counters(t.counters)
			t.counters = t.counters[:0]
		}
	}
	r.trace.begin(t, e)
	if e.Op == event.Data {
		t.payload = append(t.payload, e.Payload()...)
	} else {
		r.apply(t, e, t.payload)
		t.payload = t.payload[:0]
	}
	if r.trace != nil && e.Flags&event.Continued == 0 {
		r.traceRuntime(t, e.Enter)
	}
}

func (r *recorder) count(t *thread, e *event.Event) {
	site, exit := t.call.Site, max(e.Exit, e.Enter)
	r.timeline.Reach(exit)
	if site.Lifecycle || e.Op == event.Control {
		t.call.Counted = e.Op != event.Finalizing
	}
	if site.Communicates && e.Flags&event.Nested == 0 {
		t.last, t.lastTick = site, exit
		r.life.communicate()
		if enter := max(e.Enter, r.life.since); r.life.running && enter < exit {
			t.commTicks += exit - enter
			r.overlap.add(enter, exit)
			r.timeline.Communicate(enter, exit)
		}
	}
	if t.call.Counted {
		site.Time(r.durationBins, exit-e.Enter)
		if e.Flags&event.Failed != 0 {
			site.Errors++
		}
	}
}

func (r *recorder) apply(t *thread, e *event.Event, payload []byte) {
	switch e.Op {
	case event.Counters:
		t.counters = t.counters[:0]
		for counts := range slices.Chunk(payload, 8) {
			t.counters = append(t.counters, binary.NativeEndian.Uint64(counts))
		}
	case event.Abandon:
		r.tracker.Abandon(e)
	case event.Repeats:
		t.growing.record = e
		r.takeRepeats(t, t.next+1)
	case event.Stall:
		r.trace.stall(e, payload)
	case event.Variable:
		r.readVariable(payload)
	case event.Frames:
		t.addPath(payload)
	case event.RegionBegin:
		r.beginRegion(t, payload, e.Exit)
	case event.RegionEnd:
		r.endRegion(t, payload, e.Exit)
	case event.NewThread:
		r.closeRegions(t, 0, e.Exit)
	case event.Control:
		r.life.control(e)
		r.trace.note(format.PartControl, e)
	case event.Init:
		r.life.init(e, string(payload))
		r.trace.note(format.PartInit, e)
	case event.Finalizing:
		r.life.beginFinalize(e, t.call.Site)
		r.trace.note(format.PartFinalize, e)
	case event.Finalize:
		r.life.endFinalize(e)
	case event.Unload:
		r.records--
		r.forgetAddresses()
		if r.sampler != nil {
			r.sampler.Forget()
		}
	default:
		if e.Op <= event.LastTransfer {
			r.noteTargets(unsafe.Slice(e, 1), t.call.Counted)
		}
		if !r.applyMemory(t, e, payload) {
			r.tracker.Apply(t.call, e, payload)
		}
	}
}
