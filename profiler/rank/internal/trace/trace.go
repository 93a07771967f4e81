// Package trace records a rank's calls in order, and hands them on in blocks.
package trace

import (
	"commlens/profiler/format"
	"commlens/profiler/rank/event"
	"commlens/profiler/rank/internal/stats"
)

// Sink is where a trace's definitions come from, and where its bytes go.
type Sink interface {
	Definitions() *format.Profile
	Buffer() []byte // an empty one, for the next block
	Append(block []byte)
}

// pollGapNs is the longest pause within a run of polls. A longer one is kept, as
// computation.
const pollGapNs = 20_000

// endBytes is the room kept for the block that says that the limit was reached.
const endBytes = 256

// Recorder builds one rank's trace. Its times are clock ticks.
type Recorder struct {
	writer *format.TraceWriter
	clock  format.TraceClock
	// open is set while the writer's latest record can take this thread's parts.
	open   bool
	thread int

	counters, pollCounters []uint64 // of the next record, and of the run of polls

	polls   pollRun
	pollGap uint64

	header    format.TraceHeader
	sink      Sink
	bytesLeft uint64
	written   bool
	// Stopped is set at the size limit, or after Err.
	Stopped bool
	Err     error
}

// pollRun is empty polls that have yet to be written.
type pollRun struct {
	site                       int
	count, enter, exit, inside uint64
}

// New begins a trace of at most limit bytes, whose moment 0 is the tick origin.
func New(header format.TraceHeader, origin uint64, rate stats.Rate, limit uint64, sink Sink) *Recorder {
	r := &Recorder{
		writer: format.NewTraceWriter(header), clock: format.NewTraceClock(origin, float64(rate)),
		pollGap: uint64(pollGapNs / float64(rate)),
		header:  header, sink: sink, bytesLeft: limit - endBytes,
	}
	r.writer.FullAt = int(min(uint64(r.writer.FullAt), limit/8))
	return r
}

// Thread says whose records follow.
func (r *Recorder) Thread(thread int) {
	if thread != r.thread {
		r.endPolls()
		r.thread, r.open = thread, false
		r.writer.Thread(thread)
	}
}

// Counters gives the next call or mark the counts of the burst before it.
func (r *Recorder) Counters(counts []uint64) { r.counters = append(r.counters[:0], counts...) }

// Stall says that the burst which ends at a tick spent some time waiting for a CPU.
func (r *Recorder) Stall(tick, ns uint64) {
	r.endPolls()
	r.writer.Stall(r.clock.Moment(tick), ns/format.TraceUnitNs)
}

func (r *Recorder) writeCounters() {
	r.writer.Counters(r.counters)
	r.counters = r.counters[:0]
}

// Call adds a call.
func (r *Recorder) Call(site int, e *event.Event) {
	exit := max(e.Exit, e.Enter)
	if e.Op == event.Empty && r.polls.count > 0 && r.polls.site == site && e.Enter-r.polls.exit < r.pollGap {
		r.polls.count++
		r.polls.inside += exit - e.Enter
		r.polls.exit, r.counters = exit, r.counters[:0]
		return
	}
	if r.polls.count > 0 || r.writer.Full() {
		r.makeWay()
	}
	if e.Flags&(event.Nested|event.Failed) != 0 {
		r.writer.Qualify(e.Flags&event.Nested != 0, e.Flags&event.Failed != 0)
	} else if e.Op == event.Empty {
		r.polls, r.open = pollRun{site, 1, e.Enter, exit, exit - e.Enter}, false
		r.pollCounters, r.counters = r.counters, r.pollCounters[:0]
		return
	}
	if len(r.counters) > 0 {
		r.writeCounters()
	}
	r.writer.Call(site, r.clock.Moment(e.Enter), r.clock.Moment(exit))
	r.open = true
}

func (r *Recorder) endPolls() {
	if run := r.polls; run.count > 0 {
		r.writer.Counters(r.pollCounters)
		r.writer.Polls(run.count, r.clock.Units(run.inside))
		r.writer.Call(run.site, r.clock.Moment(run.enter), r.clock.Moment(run.exit))
		r.polls.count = 0
	}
}

func (r *Recorder) makeWay() {
	r.endPolls()
	if r.writer.Full() {
		r.Flush("")
	}
}

// Mark adds a record that is no call.
func (r *Recorder) Mark(tick uint64) {
	r.makeWay()
	r.writeCounters()
	r.writer.Mark(r.clock.Moment(tick))
	r.open = true
}

// reopen adds a mark at a tick, if the thread's latest record can no longer be added to.
// A run of polls knows its own end.
func (r *Recorder) reopen(tick uint64) {
	if r.polls.count > 0 {
		tick = r.polls.exit
	}
	if !r.open {
		r.Mark(tick)
	}
}

// Part adds to the thread's latest record, which ended at a tick.
func (r *Recorder) Part(p *format.Part, tick uint64) {
	r.reopen(tick)
	r.writer.Part(p)
}

// Sync adds to a record as Part does.
func (r *Recorder) Sync(s *format.Sync, tick uint64) {
	r.reopen(tick)
	r.writer.Sync(s)
}

// Head returns the head for steps that are like a part.
func (r *Recorder) Head(p *format.Part) format.PartHead { return r.writer.Head(p) }

// Steps adds calls that need no qualifying, and their parts. The first step ends at a tick.
func (r *Recorder) Steps(steps []format.Step, tick uint64) {
	parts := 0 // of an earlier call
	for parts < len(steps) && steps[parts].Site == format.None {
		parts++
	}
	if parts > 0 {
		r.reopen(tick)
		r.writer.Steps(steps[:parts], r.clock)
	}
	if parts < len(steps) {
		r.makeWay()
		r.writer.Steps(steps[parts:], r.clock)
		r.open = true
	}
}

// MadeBy says which function made the persistent request that the latest part started.
func (r *Recorder) MadeBy(request uint64, function int) { r.writer.MadeBy(request, function) }

// Blocks gives the latest part, a collective, its bytes for each peer.
func (r *Recorder) Blocks(blocks *format.Blocks) { r.writer.Blocks(blocks) }

// Flush hands on all that has been recorded. If the trace may stop here, end
// says how.
func (r *Recorder) Flush(end string) {
	r.endPolls()
	r.open = false
	r.writer.Define(r.sink.Definitions())
	block, err := r.writer.AppendBlock(r.sink.Buffer(), end)
	if r.Stopped {
		return
	}
	if err == nil && uint64(len(block)) > r.bytesLeft {
		r.Stopped = true
		if !r.written {
			r.writer = format.NewTraceWriter(r.header)
		}
		block, err = r.writer.Block(format.TraceLimit)
	}
	if err != nil {
		r.Stopped, r.Err = true, err
		return
	}
	r.bytesLeft -= min(r.bytesLeft, uint64(len(block)))
	r.written = true
	r.sink.Append(block)
}
