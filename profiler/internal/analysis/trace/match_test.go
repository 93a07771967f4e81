package trace_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"commlens/profiler/format"
	"commlens/profiler/internal/analysis/trace"
	tt "commlens/profiler/internal/analysis/trace/tracetest"
	"commlens/profiler/internal/runtest"
)

// checkStream checks the order of events, and that each receive is matched to a
// send of its size that came before it.
func checkStream(t *testing.T, traces *trace.Traces) trace.Matching {
	t.Helper()
	var now int64
	inside := map[*trace.Call]bool{}
	matching, err := traces.Each(func(e trace.Event) error {
		if e.Time() < now || inside[e.Call] != e.IsExit {
			return fmt.Errorf("%+v is out of order, at %d", *e.Call, now)
		}
		now, inside[e.Call] = e.Time(), true
		if !e.IsExit {
			return nil
		}
		delete(inside, e.Call)
		for i := range e.Parts {
			part := &e.Parts[i]
			if c := part.Collective; c != nil && part.Ends() && part.Needs() == trace.NeedsAll && c.Entered < c.Expected {
				return fmt.Errorf("%+v ended before all had entered", *e.Call)
			}
			if part.AwaitsReceive() && part.Message.Receive == nil {
				return fmt.Errorf("%+v ended before its receive began", *e.Call)
			}
			if !part.Receives() || part.Cancelled || part.Peer < 0 || traces.Ranks[part.Peer] == nil || traces.Ranks[part.Peer].End != format.TraceComplete {
				continue
			}
			if m := part.Message; m == nil || m.Send == nil || m.Send.Bytes != part.Bytes {
				return fmt.Errorf("%+v got the message %+v", *e.Call, m)
			}
		}
		return nil
	})
	runtest.Check(t, err)
	runtest.Equal(t, "calls never left", len(inside), 0)
	return matching
}

func TestRandomRunsMatch(t *testing.T) {
	for seed := range uint64(30) {
		s := tt.Simulate(seed, 2+int(seed%5), 200)
		traces := s.Open(t)
		runtest.Equal(t, fmt.Sprint("seed ", seed), checkStream(t, traces), trace.Matching{Messages: s.Messages, Collectives: s.Collectives})
		runtest.Equal(t, "the alignment of true clocks", traces.Alignment, trace.Alignment{})
	}
}

func TestCommunicatorsAndTagsKeepMessagesApart(t *testing.T) {
	w, other := tt.NewWorld(2), tt.Comm(7, 1, 0)
	w[0].Call("MPI_Send", 2, 100, 200, tt.Send(1, 0, 1))
	w[0].Call("MPI_Send", 2, 200, 300, tt.On(other, tt.Send(1, 0, 2)))
	w[0].Call("MPI_Send", 2, 300, 400, tt.Send(1, 5, 3))
	w[0].Call("MPI_Sendrecv", 2, 400, 500, tt.Send(0, 0, 4), tt.Receive(0, 0, 4))
	w[0].Call("MPI_Send", 2, 500, 600, tt.Send(format.NoRank, 0, 0))
	w[0].Call("MPI_Send", 2, 600, 700, tt.Send(format.OutsideRank, 0, 9))
	w[0].Call("MPI_Send", 2, 700, 800, tt.Send(1, 6, 9)) // never received
	w[1].Call("MPI_Recv", 3, 0, 300, tt.Receive(0, 5, 3))
	w[1].Call("MPI_Recv", 3, 300, 400, tt.On(other, tt.Receive(0, 0, 2)))
	w[1].Call("MPI_Recv", 3, 400, 500, tt.Receive(0, 0, 1))
	w[1].Post("MPI_Irecv", 4, 500, 600, tt.Receive(0, 8, 0)) // never completed
	runtest.Equal(t, "matching", checkStream(t, w.Open(t)), trace.Matching{Messages: 4, Unmatched: 1, Untraced: 1})
}

// The ends of these requests lie beyond any reading ahead.
func TestRequestsThatEndMuchLater(t *testing.T) {
	const between = 6000
	w := tt.NewWorld(2)
	unsent := w[0].Post("MPI_Isend", 2, 0, 50, tt.Send(1, 0, 99999))
	w[0].Call("MPI_Send", 3, 50, 100, tt.Send(1, 0, 0))
	wildcard := w[1].Post("MPI_Irecv", 4, 0, 50, tt.Receive(format.AnyRank, format.AnyTag, 0))
	for i := uint64(1); i <= between; i++ {
		w[0].Call("MPI_Send", 3, 100*i, 100*i+50, tt.Send(1, 0, i))
		w[1].Call("MPI_Recv", 5, 100*i, 100*i+50, tt.Receive(0, 0, i))
	}
	unsent.Cancelled, wildcard.Peer, wildcard.Tag = true, 0, 0
	w[0].Call("MPI_Wait", 6, tt.Ms, tt.Ms, unsent)
	w[1].Call("MPI_Wait", 6, tt.Ms, tt.Ms, wildcard)
	runtest.Equal(t, "matching", checkStream(t, w.Open(t)), trace.Matching{Messages: between + 1})
}

// One thread's send begins first and ends last, around few or many of another's.
func TestThreadsPostInOrderOfEntry(t *testing.T) {
	for _, between := range []uint64{3, 9000} {
		w := tt.NewWorld(2)
		w[0].Call("MPI_Ssend", 2, 50, tt.Ms, tt.Send(1, 0, 0))
		w[1].Call("MPI_Recv", 3, 0, 50, tt.Receive(0, 0, 0))
		handed := w[1].Post("MPI_Irecv", 4, 50, 100, tt.Receive(0, 0, 1))
		w[0].Thread, w[1].Thread = 1, 1
		w[1].Call("MPI_Wait", 5, 150, 200, handed)
		for i := uint64(1); i <= between; i++ {
			w[0].Call("MPI_Send", 6, 100*i, 100*i+50, tt.Send(1, 0, i))
			if i > 1 {
				w[1].Call("MPI_Recv", 3, 100*i, 100*i+50, tt.Receive(0, 0, i))
			}
		}
		traces := w.Open(t)
		runtest.Equal(t, "matching", checkStream(t, traces), trace.Matching{Messages: between + 1})
		runtest.Equal(t, "alignment", traces.Alignment, trace.Alignment{})
	}
}

func TestPartialTraces(t *testing.T) {
	w := tt.NewWorld(5)
	w[2].End, w[3].End, w[4].End = tt.Missing, format.TraceCut, format.TraceLimit
	for peer := 1; peer < 5; peer++ {
		w[0].Call("MPI_Send", 2, uint64(100*peer), uint64(100*peer+50), tt.Send(peer, 0, 8))
	}
	w[1].Call("MPI_Recv", 3, 0, 200, tt.Receive(0, 0, 8))
	for _, rank := range w[:2] {
		rank.Call("MPI_Barrier", 4, 1000, 1100, tt.Barrier())
	}
	r := w.Save(t)
	traces, err := trace.Open(r)
	runtest.Check(t, err)
	runtest.Equal(t, "matching", checkStream(t, traces), trace.Matching{Messages: 1, Collectives: 1, Untraced: 3})
	runtest.Contains(t, fmt.Sprint(traces.Coverage.Notes()), "no readable trace of rank 2", "rank 3 is cut short", "rank 4 stopped at its size limit")

	path := filepath.Join(r.Dir, format.RankPath(1, 5, format.TraceSuffix))
	runtest.Check(t, os.WriteFile(path, []byte("not a trace, but long enough to be one"), 0o666))
	traces, err = trace.Open(r)
	runtest.Check(t, err)
	runtest.Equal(t, "missing", traces.Coverage.Missing, []int{1, 2})
	runtest.Equal(t, "bad file", traces.Coverage.BadFiles[0].Path, path)
	runtest.Equal(t, "unmatched", checkStream(t, traces).Unmatched, 0)
}

func TestRunWithoutTrace(t *testing.T) {
	_, err := trace.Open(runtest.NewWorld(2).Save(t))
	if !errors.Is(err, trace.ErrNoTrace) {
		t.Fatalf("got %v, want ErrNoTrace", err)
	}
	runtest.Contains(t, err.Error(), "COMMLENS_TRACE=1", "--trace")
}
