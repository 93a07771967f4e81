// Package track follows requests, communicators, windows and files, and credits
// each transfer to its site and its peer.
package track

import (
	"cmp"

	"commlens/profiler/format"
	"commlens/profiler/rank/event"
	"commlens/profiler/rank/internal/stats"
	"commlens/profiler/rank/internal/table"
	"commlens/profiler/rank/internal/trace"
)

// Call is the call that a record belongs to.
type Call struct {
	Site    *stats.Site
	Counted bool // false while MPI_Pcontrol has recording off
}

// Tracker holds one rank's state.
type Tracker struct {
	timeline *stats.Timeline
	gaps     *stats.Gaps

	objects table.Table[communicator] // by their handles, and those of their windows and contexts
	peers   table.Table[format.Peer]
	trace   *trace.Recorder // nil unless tracing
	// requestNumber is the latest that the trace has given a request, and
	// matchedNumber that of the message being received.
	requestNumber, matchedNumber uint64
	steps                        *[format.MaxSteps]format.Step
	sendEnd, receiveEnd          format.PartHead

	blocks       []event.Block // of the record that is being taken, or nil
	tracedBlocks format.Blocks

	run      Run
	routes   routeCache
	requests requests
	communicators
	files
}

// New returns a tracker for a world of a size, which adds bytes to timeline.
func New(worldSize int, timeline *stats.Timeline, gaps *stats.Gaps) *Tracker {
	t := &Tracker{timeline: timeline, gaps: gaps}
	t.communicators.start(worldSize)
	return t
}

// Apply takes one record, with the payload that came before it.
func (t *Tracker) Apply(call Call, e *event.Event, payload []byte) {
	switch e.Op {
	default:
		to := t.findRoute(call.Site, e)
		t.transfer(&to, e, call.Counted)
		if call.Counted && isFileCollective(call.Site, e) {
			t.timeFileCollective(e)
		}
	case event.Uneven:
		t.uneven(call, e, payload)
	case event.NewGroup:
		t.newGroup(call, e, payload)
	case event.Duplicate:
		t.duplicate(call, e)
	case event.Alias:
		t.bind(e.Request, cmp.Or(t.known(e), &t.unknown))
	case event.Name:
		t.communicator(e).name = string(payload)
	case event.Release:
		t.release(e)
	case event.Open:
		t.open(call, e, string(payload))
	}
}
