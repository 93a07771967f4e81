package run

import (
	"iter"
	"runtime"
)

// Read is the outcome of reading one key.
type Read[K, V any] struct {
	Key   K
	Value V
	Err   error
}

// ReadAhead yields what read gives for each key, in order, while it reads the
// next few in parallel.
func ReadAhead[K, V any](keys []K, read func(K) (V, error)) iter.Seq[Read[K, V]] {
	return func(yield func(Read[K, V]) bool) {
		// More readers than CPUs hide the latency of a parallel file system.
		window := min(4*runtime.GOMAXPROCS(0), 32)
		var queue []chan Read[K, V]
		for left := keys; len(left) > 0 || len(queue) > 0; {
			for len(left) > 0 && len(queue) < window {
				key, done := left[0], make(chan Read[K, V], 1)
				left, queue = left[1:], append(queue, done)
				go func() {
					value, err := read(key)
					done <- Read[K, V]{key, value, err}
				}()
			}
			if !yield(<-queue[0]) {
				return
			}
			queue = queue[1:]
		}
	}
}
