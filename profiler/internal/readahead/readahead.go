// Package readahead reads many files in parallel, and yields them in order.
package readahead

import (
	"iter"
	"runtime"
)

// Result is the outcome of reading one key.
type Result[K, V any] struct {
	Key   K
	Value V
	Err   error
}

// Each yields what read gives for each key, in order, while it reads the
// next few in parallel.
func Each[K, V any](keys []K, read func(K) (V, error)) iter.Seq[Result[K, V]] {
	return func(yield func(Result[K, V]) bool) {
		// More readers than CPUs hide the latency of a parallel file system.
		window := min(4*runtime.GOMAXPROCS(0), 32)
		var queue []chan Result[K, V]
		for left := keys; len(left) > 0 || len(queue) > 0; {
			for len(left) > 0 && len(queue) < window {
				key, done := left[0], make(chan Result[K, V], 1)
				left, queue = left[1:], append(queue, done)
				go func() {
					value, err := read(key)
					done <- Result[K, V]{key, value, err}
				}()
			}
			if !yield(<-queue[0]) {
				return
			}
			queue = queue[1:]
		}
	}
}
