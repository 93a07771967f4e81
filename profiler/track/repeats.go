package track

import (
	"unsafe"

	"commlens/profiler/event"
	"commlens/profiler/stats"
)

// takeRepeats goes on from takeByHabit while each record is like the last but for its
// time, as in a loop of polls. A thread's calls end in order, so if the last of a
// stretch lies within the run, all do.
func (c *cursor) takeRepeats(records []event.Event, i int) int {
	h := c.previous
	for c.repeats = false; i < len(records); {
		stretch := records[i:min(i+stats.TallyRoom, len(records))]
		if stretch[len(stretch)-1].Exit > c.End {
			break
		}
		count, ticks, tally := h.countRepeats(stretch, c.Bins)
		h.site.AddTally(c.Bins, tally)
		if i, h.ticks = i+count, h.ticks+ticks; h.action != doNothing {
			h.alike += uint64(count)
		}
		if h.last = i; count < len(stretch) {
			break
		}
	}
	return i
}

// countRepeats stores nothing, and has few enough values to keep all in registers.
//
//go:noinline
func (h *habit) countRepeats(records []event.Event, bins *stats.DurationBins) (count int, sum uint64, tally stats.Tally) {
	const size = unsafe.Sizeof(event.Event{})
	first, sized := unsafe.Pointer(&records[0]), h.action == doMove
	word, caller, object := h.word, h.caller, h.object
	at, end := uintptr(0), uintptr(len(records))*size
	for ; at < end; at += size {
		e := (*event.Event)(unsafe.Add(first, at))
		ticks := e.Exit - e.Enter
		if lastWord(e) != word || e.Caller != caller || e.Object != object || ticks-h.shortest >= h.span ||
			sized && (e.Bytes != h.bytes || e.Detail != h.detail) {
			break
		}
		sum, tally = sum+ticks, tally+bins.Tally(ticks)
	}
	return int(at / size), sum, tally
}
