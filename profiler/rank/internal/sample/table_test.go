package sample

import (
	"math"
	"math/rand/v2"
	"testing"

	"commlens/profiler/format"
)

func at(thread int, address uint64) format.Samples {
	return format.Samples{Thread: thread, Stack: []format.Frame{{Address: address}}}
}

// A tenth of the samples are at one address, and the rest at a million.
func TestAFullTableKeepsItsShares(t *testing.T) {
	const samples, threads, addresses = 400_000, 4, 1_000_000
	full := table{limit: maxEntries}
	for i := range samples {
		address := 1 + rand.Uint64N(addresses)
		if i%10 == 9 {
			address = 0
		}
		full.add(at(i%threads, address), uint64(i), 1)
	}
	var perThread [threads]uint64
	var hot, lowerThird float64
	for _, e := range full.entries {
		perThread[e.Thread] += e.Count
		if address := e.Stack[0].Address; address == 0 {
			hot += float64(e.Count) / samples
		} else if address <= addresses/3 {
			lowerThird += float64(e.Count) / samples
		}
	}
	const each = samples / threads
	if len(full.entries) > maxEntries+2*threads || perThread != [threads]uint64{each, each, each, each} {
		t.Errorf("got %d entries, and %v samples by thread", len(full.entries), perThread)
	}
	if math.Abs(hot-0.1) > 0.005 || math.Abs(lowerThird-0.3) > 0.06 {
		t.Errorf("got the shares %.3f and %.3f, want 0.1 and 0.3", hot, lowerThird)
	}
}

func TestAloneLooksAPeriodEitherWay(t *testing.T) {
	const period = 10
	counts := table{limit: maxEntries}
	for _, s := range []struct{ thread, atNs int }{{0, 0}, {0, 10}, {0, 20}, {1, 25}, {0, 30}, {0, 40}, {1, 60}} {
		counts.add(at(s.thread, 1), uint64(s.atNs), period)
	}
	if first, second := counts.entries[0].Alone, counts.entries[1].Alone; first != 3 || second != 1 {
		t.Errorf("got %d and %d, want those at 0, 10 and 40, and that at 60", first, second)
	}
}

func TestAnExportInUseDoesNotChange(t *testing.T) {
	s := Sampler{table: table{limit: maxEntries}}
	place := format.Samples{Stack: []format.Frame{{Address: 1}}}
	s.table.add(place, 0, 1)
	exported := s.Export()
	s.Reclaim(true)
	s.table.add(place, 1, 1)
	if before, after := exported.Samples[0].Count, s.Export().Samples[0].Count; before != 1 || after != 2 {
		t.Errorf("got the counts %d and %d, want 1 and 2", before, after)
	}
}
