package profiler

import "commlens/profiler/format"

type tracer struct{}

// allocation adds a PartAllocate or PartFree to the thread's latest call. The
// tracer may be nil.
func (tr *tracer) allocation(t *thread, kind format.PartKind, pool format.Pool, bytes, live uint64) {}
