package main

import (
	"math"
	"testing"
	"time"
)

func TestStoppedAlone(t *testing.T) {
	a := detourLog{{start: 10, length: 10}, {start: 100, length: 5}}
	b := detourLog{{start: 12, length: 4}, {start: 103, length: 7}, {start: 200, length: 1}}
	if got := stoppedAlone(a, b); got != 6+3+5+1 {
		t.Errorf("got %d, want 15", got)
	}
}

func TestModelLoss(t *testing.T) {
	const length = 100 * time.Microsecond
	every := func(period time.Duration) (log detourLog) {
		for start := period / 2; start < logLength; start += period {
			log = append(log, detour{start: start, length: length})
		}
		return log
	}
	for _, c := range []struct {
		name      string
		period    time.Duration
		ranks     int
		want, off float64
	}{
		{"one rank", 125 * time.Millisecond, 1, 0.1 / 125, 0.00001},
		// Clocks 1 ms apart spread each detour over two steps.
		{"together", 125 * time.Millisecond, 100_000, 2 * 0.1 / 125, 0.0002},
		// Some rank then stops in every step.
		{"scattered", 7100 * time.Microsecond, 100_000, 0.1, 0.001},
	} {
		if got := modelLoss([]detourLog{every(c.period)}, c.ranks); math.Abs(got-c.want) > c.off {
			t.Errorf("%s: got %v, want %v", c.name, got, c.want)
		}
	}
}
