package main

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"
)

var modelledRanks = []int{2, 10, 100, 1000, 10_000, 100_000}

// modelLoss returns the share of time that a job loses if each of its steps takes 1 ms of
// work and then waits for the last rank. A rank repeats one of the logs. It is shifted by
// whole quarters of a second, which keeps the phase of what follows the wall clock and
// scatters the rest, and by its clock's error of up to 1 ms.
//
// A log thus has only 16 shifts. A rare detour at a moment of its own delays a few dozen
// steps here, and could delay every step of a real job of 100,000 ranks.
func modelLoss(logs []detourLog, ranks int) float64 {
	const work, shiftUnit, errorUnit = time.Millisecond, 250 * time.Millisecond, 50 * time.Microsecond
	type pattern struct {
		log   int
		shift time.Duration
	}
	random, patterns := rand.New(rand.NewPCG(1, uint64(ranks))), map[pattern]bool{}
	for range ranks { // ranks with the same pattern wait for nothing more than one does
		quarters, clockError := random.Int64N(int64(logLength/shiftUnit)), random.Int64N(int64(time.Millisecond/errorUnit)+1)
		patterns[pattern{random.IntN(len(logs)), time.Duration(quarters)*shiftUnit + time.Duration(clockError)*errorUnit}] = true
	}
	var ahead []detourLog
	for p := range patterns {
		shifted := slices.Clone(logs[p.log])
		for i := range shifted {
			shifted[i].start = (shifted[i].start + p.shift) % logLength
		}
		slices.SortFunc(shifted, func(a, b detour) int { return cmp.Compare(a.start, b.start) })
		ahead = append(ahead, shifted)
	}

	now, steps := time.Duration(0), 0
	for ; now < logLength; steps++ {
		last := now
		for rank := range ahead {
			last = max(last, ahead[rank].finish(now, work))
		}
		now = last
	}
	return float64(now)/float64(time.Duration(steps)*work) - 1
}

// finish returns when work that begins at a moment is done, and drops the detours before then.
func (l *detourLog) finish(now, work time.Duration) time.Duration {
	done := now + work
	for ; len(*l) > 0 && (*l)[0].start < done; *l = (*l)[1:] {
		d := (*l)[0]
		done += max(d.start+d.length, now) - max(d.start, now)
	}
	return done
}
