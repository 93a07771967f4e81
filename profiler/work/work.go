// Package work measures the speed of the fixed work with which a skeleton
// replays computation.
package work

import (
	"slices"
	"time"
)

// state keeps the compiler from dropping the rounds.
var state uint64 = 1

// rounds is the twin of work() in a skeleton. Each instruction needs the result
// of the one before, so the CPU's latencies set its cost and the compiler does
// not. Stored traces hold its speed: it must never change.
func rounds(count int) {
	x := state
	for range count {
		x = (x ^ x>>29) * 0x5851f42d4c957f2d
	}
	state = x
}

// Rate returns the rounds that this CPU does in a microsecond. It takes about a
// millisecond, in stretches so short that few are interrupted.
func Rate() float64 {
	const stretches, count = 21, 25_000
	var took [stretches]time.Duration
	for i := range took {
		start := time.Now()
		rounds(count)
		took[i] = time.Since(start)
	}
	slices.Sort(took[:])
	return count * float64(time.Microsecond) / float64(max(took[stretches/2], 1))
}
