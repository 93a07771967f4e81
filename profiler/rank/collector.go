package rank

import (
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// collector runs Go's garbage collector, which is otherwise off: left to itself, it
// would stop each rank at moments of its own.
type collector struct {
	live uint64        // bytes, after the last collection
	next time.Duration // on the wall clock
	heap [1]metrics.Sample
}

func (c *collector) heapBytes() uint64 {
	c.heap[0].Name = "/memory/classes/heap/objects:bytes"
	metrics.Read(c.heap[:])
	return c.heap[0].Value.Uint64()
}

// collect waits for a moment that all ranks share, unless there is much garbage.
func (c *collector) collect(now time.Duration) {
	const period, leastGarbage = 4 * time.Second, 96 << 10
	if c.live == 0 { // Go has just started
		c.live = 256 << 10 // what any rank keeps in use after its first save
	}
	allowed := max(c.live/8, leastGarbage)
	if now < c.next && c.next-now <= period {
		allowed *= 3
	}
	c.next = nextMultiple(now, period)
	if c.heapBytes() > c.live+allowed {
		debug.FreeOSMemory() // after a plain collection, a background task would do that
		c.live = c.heapBytes()
	}
}
