package rank

import (
	"slices"
	"strings"
	"sync/atomic"
	"unsafe"

	"commlens/profiler/format"
	"commlens/profiler/rank/event"
	"commlens/profiler/rank/internal/heap"
)

// runtimeMemory is the worker's side of the log of allocations.
type runtimeMemory struct {
	account *heap.Runtime
	chunk   *event.Chunk
	next    uint64

	census *format.Runtime // never changed once taken
	// final is set by a census on entry to finalize, until another init has
	// added to initTicks.
	final     bool
	initTicks uint64

	untraced map[uint64][]change // by the address of a ring; 0 for outside any call
	traced   uint64              // live bytes, as far as the trace goes
}

// change is what the runtime allocated and freed during one call.
type change struct{ enter, allocated, freed uint64 }

// drainMemory empties the log. It holds all that belongs to the calls that the
// rings held before.
func (r *recorder) drainMemory() {
	log := (*event.Ring)(atomic.LoadPointer((*unsafe.Pointer)(unsafe.Pointer(&r.shared.Log))))
	if log == nil {
		return
	}
	if r.memory.runtime == nil {
		r.memory.runtime = &runtimeMemory{account: heap.NewRuntime(r.warnOfStop), chunk: r.shared.LogStart, untraced: map[uint64][]change{}}
	}
	m := r.memory.runtime
	for head := atomic.LoadUint64(&log.Head); m.next < head; m.next++ {
		if m.next%event.ChunkRecords == 0 && m.next > 0 {
			m.chunk = m.chunk.Next
		}
		e, before := &m.chunk.Records[m.next%event.ChunkRecords], m.account.LiveBytes()
		if m.account.Apply(e); r.trace != nil && m.account.LiveBytes() != before {
			m.keepForTrace(e, before)
		}
	}
	atomic.StoreUint64(&log.Tail, m.next)
}

func (r *recorder) warnOfStop(message string) {
	const kind = "mismatched_stop"
	if r.shared.Rank == 0 && !slices.ContainsFunc(r.gaps, func(gap format.Gap) bool { return gap.Kind == kind }) {
		say(strings.TrimSuffix(message, "."))
	}
	r.gaps.Add(format.Gap{Kind: kind, Message: message})
}

func (m *runtimeMemory) keepForTrace(e *event.Event, before uint64) {
	const maxWaiting = 1 << 16 // more than a ring holds: the trace has stopped
	changes := m.untraced[e.Request]
	if len(changes) == 0 || changes[len(changes)-1].enter != e.Enter && len(changes) < maxWaiting {
		changes = append(changes, change{enter: e.Enter})
		m.untraced[e.Request] = changes
	}
	last := &changes[len(changes)-1]
	if live := m.account.LiveBytes(); live > before {
		last.allocated += live - before
	} else {
		last.freed += before - live
	}
}

// traceRuntime adds to a thread's latest call, which began at a tick, what the
// runtime allocated and freed during it, and outside any call since the last.
func (r *recorder) traceRuntime(t *thread, enter uint64) {
	m := r.memory.runtime
	if m == nil || len(m.untraced) == 0 {
		return
	}
	var sum change
	for _, key := range [...]uint64{0, uint64(uintptr(unsafe.Pointer(t.ring)))} {
		changes := m.untraced[key]
		for ; len(changes) > 0 && changes[0].enter <= enter; changes = changes[1:] {
			sum.allocated, sum.freed = sum.allocated+changes[0].allocated, sum.freed+changes[0].freed
		}
		if len(changes) == 0 {
			delete(m.untraced, key)
		} else {
			m.untraced[key] = changes
		}
	}
	// The live bytes are those of the trace's own order, in which they add up.
	if m.traced += sum.allocated; sum.allocated > 0 {
		r.trace.allocation(t, format.PartAllocate, format.PoolRuntime, sum.allocated, m.traced)
	}
	if sum.freed = min(sum.freed, m.traced); sum.freed > 0 {
		m.traced -= sum.freed
		r.trace.allocation(t, format.PartFree, format.PoolRuntime, sum.freed, m.traced)
	}
}

// takeCensus describes what is live. The description from entry to finalize,
// where the rank waits for it, stands.
func (r *recorder) takeCensus() {
	r.drainMemory()
	m := r.memory.runtime
	if m == nil || m.final && m.initTicks == r.life.initTicks {
		return
	}
	m.census = m.account.Export(r.sites.modules.Frame, r.sites.function)
	m.final, m.initTicks = r.life.finalizing != nil, r.life.initTicks
}
