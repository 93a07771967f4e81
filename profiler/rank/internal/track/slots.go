package track

import (
	"commlens/profiler/rank/event"
	"commlens/profiler/rank/internal/stats"
)

// slot holds a request that takeCommon has posted or started. Most are soon completed there too,
// and so never enter the table of requests. Whatever else deals with a handle first
// moves its request to that table.
type slot struct {
	route                              *route // nil if the slot is free
	handle, made, since, bytes, detail uint64
	number                             uint64 // in the trace
}

const slotBits = 9

func (r *requests) slotOf(handle uint64) *slot {
	return &r.slots[handle*0x9e3779b97f4a7c15>>(64-slotBits)]
}

func (s *slot) fill(r *route, e *event.Event) {
	s.route, s.handle, s.made, s.since, s.bytes, s.detail = r, e.Request, e.Exit, e.Enter, e.Bytes, e.Detail
}

func (r *requests) spill(s *slot) {
	from := s.route
	s.route = nil
	if from.action == doStart {
		held := r.byHandle.Get(s.handle)
		held.since, held.active, held.counted, held.cancelled = s.since, true, true, false
		return
	}
	posted := event.Event{
		Enter: s.since, Exit: s.made, Request: s.handle, Bytes: s.bytes, Detail: s.detail,
		Peer: int32(from.key.word), Op: event.Send, Flags: event.Posted,
	}
	if from.direction == stats.Received {
		posted.Op = event.Receive
	}
	r.post(from, &posted, true).number = s.number
}

// spillFor empties the slot that a handle's request may be in.
func (r *requests) spillFor(handle uint64) {
	if s := r.slotOf(handle); s.route != nil {
		r.spill(s)
	}
}

func (r *requests) spillAll() {
	for i := range r.slots {
		if r.slots[i].route != nil {
			r.spill(&r.slots[i])
		}
	}
}
