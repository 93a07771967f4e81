package rank

import (
	"encoding/binary"
	"fmt"

	"commlens/profiler/format"
	"commlens/profiler/rank/event"
	"commlens/profiler/rank/internal/trace"
	"commlens/profiler/work"
)

// tracer joins a trace to the recorder and to the rank's folder. Its methods do
// nothing on nil, which stands for no trace.
type tracer struct {
	*trace.Recorder
	recorder *recorder
	output   *output
	defined  format.Profile
	limit    uint64
	file     *traceFile
	written  chan []byte // buffers to use again, since garbage would cost collections
}

func (r *recorder) startTrace(process *format.Process, counters []string, limit uint64, out *output) {
	header := format.TraceHeader{Rank: out.rank, WorldSize: out.worldSize, Host: process.Host, StartUnixNs: r.shared.StartUnixNs, Counters: counters}
	header.LaunchID, header.WorkRate = process.LaunchID, work.Rate()
	r.trace = &tracer{recorder: r, output: out, limit: limit, file: &out.trace}
	r.trace.written = make(chan []byte, cap(out.queue))
	r.trace.Recorder = trace.New(header, r.shared.Start.Ticks, r.firstRate, limit, r.trace)
	r.tracker.Trace(r.trace.Recorder)
}

// Definitions returns what the records so far can refer to.
func (tr *tracer) Definitions() *format.Profile {
	r, d := tr.recorder, &tr.defined
	d.Functions, d.Modules = r.sites.functions, r.sites.modules.List
	for _, region := range r.regions.list[len(d.Regions):] {
		d.Regions = append(d.Regions, format.Region{Name: region.name, Parent: region.parent})
	}
	for _, site := range r.sites.list[len(d.Sites):] {
		d.Sites = append(d.Sites, format.Site{Function: site.Function, Stack: site.Stack, Region: site.Region})
	}
	return d
}

// Buffer returns that of a block which has been written, or nil.
func (tr *tracer) Buffer() []byte {
	select {
	case buffer := <-tr.written:
		return buffer[:0]
	default:
		return nil
	}
}

// Append writes a block in the background. It waits if the disk falls behind.
func (tr *tracer) Append(block []byte) {
	tr.output.submit(func() error {
		tr.file.append(block)
		select {
		case tr.written <- block:
		default:
		}
		return nil
	})
}

// flushTrace makes the file hold every call so far.
func (r *recorder) flushTrace(end format.End) {
	switch {
	case r.trace == nil:
	case end.Kind == format.EndFinalize:
		r.trace.Flush(format.TraceComplete)
	default:
		r.trace.Flush("")
	}
	r.checkTrace()
}

// checkTrace drops a trace that has stopped, and says why it has.
func (r *recorder) checkTrace() {
	tr := r.trace
	if tr == nil || !tr.Stopped && !tr.file.failed.Load() {
		return
	}
	r.trace = nil
	r.tracker.Trace(nil)
	if tr.file.failed.Load() {
		return // the file has its own gap
	}
	if tr.Err != nil {
		r.gaps.Add(format.Gap{Kind: format.GapTraceFailed,
			Message: fmt.Sprintf("The trace stops early, since it could not be encoded: %v.", tr.Err)})
		return
	}
	text := fmt.Sprintf("stops at its limit of %d bytes, and the profile goes on; COMMLENS_TRACE_LIMIT raises it", tr.limit)
	r.gaps.Add(format.Gap{Kind: "trace_limit", Message: "The trace " + text + "."})
	if isFirstOnNode(tr.output.name + "-trace") {
		say(fmt.Sprintf("the trace of rank %d %s", tr.output.rank, text))
	}
}

// begin adds the call that a record begins, where the tracker will not.
func (tr *tracer) begin(t *thread, e *event.Event) {
	if tr == nil || e.Op <= event.LastTransfer || e.Flags&event.Continued != 0 {
		return
	}
	if e.Op == event.Finalizing {
		tr.Mark(e.Enter)
	} else {
		tr.Call(t.call.Site.Index, e)
	}
}

// note adds a part that has no field but a tag.
func (tr *tracer) note(kind format.PartKind, e *event.Event) {
	if tr != nil {
		tr.Part(&format.Part{Kind: kind, Tag: int(e.Peer)}, e.Exit)
	}
}

func (tr *tracer) stall(e *event.Event, payload []byte) {
	if tr != nil && len(payload) == 8 {
		tr.Stall(e.Enter, binary.NativeEndian.Uint64(payload))
	}
}

func (tr *tracer) region(kind format.PartKind, of *region, tick uint64) {
	if tr != nil {
		tr.Mark(tick)
		tr.Part(&format.Part{Kind: kind, Region: of.index}, tick)
	}
}

// allocation adds a PartAllocate or PartFree to the thread's latest call.
func (tr *tracer) allocation(t *thread, kind format.PartKind, pool format.Pool, bytes, live uint64) {
	if tr != nil {
		tr.Part(&format.Part{Kind: kind, Pool: pool, Bytes: bytes, Obtained: live}, t.ring.At(t.next).Exit)
	}
}
