package trace_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"commlens/profiler/internal/analysis/trace"
	tt "commlens/profiler/internal/analysis/trace/tracetest"
	"commlens/profiler/internal/runtest"
)

// distort gives each rank a clock that is up to shift ahead or behind, and gains
// or loses up to skew.
func distort(w tt.World, seed uint64, shift int64, skew float64) {
	random := rand.New(rand.NewPCG(seed, 2))
	for _, rank := range w {
		rank.ShiftNs, rank.Skew = random.Int64N(2*shift+1)-shift, skew*(2*random.Float64()-1)
	}
}

// disagreement returns the most by which the ranks' aligned clocks differ at a true moment.
func disagreement(w tt.World, traces *trace.Traces, moment uint64) int64 {
	var readings []int64
	for number, rank := range w {
		readings = append(readings, traces.Ranks[number].Clock.At(uint64(float64(moment)*(1+rank.Skew))))
	}
	return slices.Max(readings) - slices.Min(readings)
}

func TestShiftedAndSkewedClocks(t *testing.T) {
	for seed := range uint64(24) {
		s := tt.Simulate(seed, 2+int(seed%7), 600)
		distort(s.World, seed, []int64{3 * tt.Us, tt.Ms, 800 * tt.Ms, 3600 * runtest.Second}[seed%4], []float64{0, 1e-4, 2e-3}[seed%3])
		traces := s.Open(t)
		runtest.Equal(t, "matching", checkStream(t, traces), trace.Matching{Messages: s.Messages, Collectives: s.Collectives})
		// Nothing tells clocks apart by less than a latency each way.
		if off := disagreement(s.World, traces, s.Elapsed/2); off > 2*tt.Latency || traces.Alignment.Residual > 100e-9 {
			t.Errorf("seed %d: the clocks are %d ns apart, with %+v", seed, off, traces.Alignment)
		}
	}
}

// With one rank always late, causality alone would leave the others' clocks free
// by the length of their waits.
func TestBarriersAloneAlignClocks(t *testing.T) {
	const rounds = 40
	w := tt.NewWorld(6)
	for i := range uint64(rounds) {
		for number, rank := range w {
			enter := 10*tt.Ms*i + tt.Ms
			if number == 4 {
				enter += 8 * tt.Ms
			}
			rank.Call("shmem_barrier_all", 2, enter, 10*tt.Ms*i+9*tt.Ms+tt.Latency, tt.Barrier())
		}
	}
	distort(w, 1, 500*tt.Ms, 1e-3)
	traces := w.Open(t)
	checkStream(t, traces)
	for _, moment := range []uint64{0, rounds * 10 * tt.Ms} {
		if off := disagreement(w, traces, moment); off > tt.Latency {
			t.Errorf("at %d the clocks are %d ns apart", moment, off)
		}
	}
}

// A token goes one way round a ring, so no two ranks constrain each other both ways.
func TestRingAlignsClocks(t *testing.T) {
	const size, rounds = 16, 20
	w := tt.NewWorld(size)
	for hop := range uint64(size * rounds) {
		from, to, at := int(hop%size), int((hop+1)%size), (hop+1)*100*tt.Us
		w[from].Call("MPI_Send", 2, at, at+tt.Us, tt.Send(to, 0, hop))
		w[to].Call("MPI_Recv", 3, at-50*tt.Us, at+tt.Latency, tt.Receive(from, 0, hop))
	}
	distort(w, 2, 300*tt.Ms, 1e-3)
	traces := w.Open(t)
	checkStream(t, traces)
	if off := disagreement(w, traces, size*rounds*50*tt.Us); off > size*tt.Latency {
		t.Errorf("the clocks are %d ns apart, with %+v", off, traces.Alignment)
	}
}

// A clock that was stepped fits no line, and the stream must make up for it.
func TestSteppedClock(t *testing.T) {
	const step = 300 * tt.Us
	s := tt.Simulate(5, 4, 600)
	records := s.World[2].Records
	for i := len(records) / 2; i < len(records); i++ {
		records[i].EnterNs, records[i].ExitNs = records[i].EnterNs+step, records[i].ExitNs+step
	}
	traces := s.Open(t)
	runtest.Equal(t, "matching", checkStream(t, traces), trace.Matching{Messages: s.Messages, Collectives: s.Collectives})
	if residual := traces.Alignment.Residual * 1e9; residual < step/8 || residual > step {
		t.Errorf("got a residual of %v ns from a step of %d", residual, step)
	}
}
