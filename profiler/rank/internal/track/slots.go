package track

import "commlens/profiler/rank/event"

// slot holds a request that takeCommon has posted or started. Most are soon completed there too,
// and so never enter the table of requests. Whatever else deals with a handle first
// moves its request to that table.
type slot struct {
	route   *route // nil if the slot is free
	number  uint64 // in the trace
	posting event.Event
}

const slotBits, stackSlots = 8, 64

// slots has a place for each hash of a handle.
type slots struct {
	byHash [1 << slotBits]slot
	// The requests of one shared handle form a stack, whose first slot stays free.
	stack       [stackSlots]slot
	shared, top uint64
}

// slotOf returns the slot that the newest request with a handle may be in.
func (s *slots) slotOf(handle uint64) *slot {
	if handle == s.shared {
		return &s.stack[s.top%stackSlots]
	}
	return &s.byHash[handle*0x9e3779b97f4a7c15>>(64-slotBits)]
}

// slotFor returns the slot for a new request. The caller must fill it, unless it is in use.
func (s *slots) slotFor(handle uint64) *slot {
	if handle == s.shared {
		s.top = min(s.top+1, stackSlots-1)
	}
	return s.slotOf(handle)
}

func (s *slots) isStacked(handle uint64) bool { return handle == s.shared && s.top > 0 }

func (s *slots) free(slot *slot, handle uint64) {
	slot.route = nil
	if handle == s.shared {
		s.top--
	}
}

func (r *requests) spill(s *slot) {
	from := s.route
	if from == nil {
		return
	}
	s.route = nil
	if from.action == doStart {
		held := r.byHandle.Get(s.posting.Request)
		held.since, held.active, held.counted, held.cancelled = s.posting.Enter, true, true, false
		held.number = s.number
		return
	}
	r.enter(from, &s.posting, true).number = s.number
}

// spillFor empties the slots that a handle's requests may be in.
func (r *requests) spillFor(handle uint64) {
	if handle != r.shared {
		r.spill(r.slotOf(handle))
		return
	}
	for i := range r.top {
		r.spill(&r.stack[i+1])
	}
	r.top = 0
}

func (r *requests) spillAll() {
	r.spillFor(r.shared)
	for i := range r.byHash {
		r.spill(&r.byHash[i])
	}
}
