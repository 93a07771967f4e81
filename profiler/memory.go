package profiler

import (
	"commlens/profiler/config"
	"commlens/profiler/event"
	"commlens/profiler/format"
	"commlens/profiler/heap"
	"commlens/profiler/stats"
)

// memory is the recorder's account of allocations.
type memory struct {
	symmetric heap.Heap
}

func (r *recorder) startMemory(config.Config) {}

// applyMemory takes a record if it is about memory, and reports whether it was.
func (r *recorder) applyMemory(t *thread, e *event.Event, _ []byte) bool {
	pool := &r.memory.symmetric
	before := pool.LiveBytes()
	switch e.Op {
	case event.Allocate:
		pool.Allocate(t.call.Site.Index, e.Object, e.Request, e.Bytes)
		r.trace.allocation(t, format.PartAllocate, format.PoolSymmetric, e.Bytes, pool.LiveBytes())
	case event.Free:
		pool.Free(e.Object)
		r.trace.allocation(t, format.PartFree, format.PoolSymmetric, before-pool.LiveBytes(), pool.LiveBytes())
	default:
		return false
	}
	r.timeline.SetHeap(pool.LiveBytes())
	return true
}

// noteTargets sees every record up to event.LastTransfer.
func (r *recorder) noteTargets([]event.Event, bool) {}

// prepareMemory runs before an export at a tick, while sites and modules can
// still be added.
func (r *recorder) prepareMemory(uint64) {}

func (r *recorder) exportMemory(p *format.Profile, _ stats.Rate) {
	p.Symmetric = r.memory.symmetric.Export()
}
