package record

import (
	"path/filepath"
	"strconv"
	"testing"

	"commlens/profiler/format"
	. "commlens/tests/internal/harness"
	"commlens/tests/testbed"
)

func TestEveryPollIsCounted(t *testing.T) {
	ForEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		program := Compile(t, mpi, "programs/polls.c")
		CheckExpectations(t, Run(t, mpi, Job{Ranks: 1, Command: []string{program}}))
		checkTraces(t, RunTraced(t, mpi, 1, program, "traced"))
	})
}

func TestThePollsBeforeAnAbortAreCounted(t *testing.T) {
	WithOneMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		const polls = 27
		r := Launch(t, mpi, Job{Ranks: 1, Command: []string{Compile(t, mpi, "programs/polls.c"), strconv.Itoa(polls)}})
		got := uint64(0)
		for _, site := range r.Profiles(t)[0].Sites {
			got += site.EmptyPolls
		}
		if got != polls {
			t.Errorf("got %d empty polls, want %d", got, polls)
		}
	})
}

func TestAHandlerThatPollsLeavesTheRecordingOn(t *testing.T) {
	WithOneMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		r := Run(t, mpi, Job{Ranks: 1, Command: []string{Compile(t, mpi, "programs/interrupted_polls.c"), "receive"}})
		if end := r.Profiles(t)[0].End; end.Kind != format.EndFinalize {
			t.Errorf("the profile ends with %+v\n%s", end, r.Stderr)
		}
	})
}

func TestAHandlersSendsAmongPollsStayEmpty(t *testing.T) {
	WithOneMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		r := Run(t, mpi, Job{Ranks: 1, Command: []string{Compile(t, mpi, "programs/interrupted_polls.c")}})
		if got := r.Report(t).Call("MPI_Send"); got.Count == 0 || got.Count > 21_000 || got.BytesSent != 0 {
			t.Errorf("got %+v, want about 20,000 empty sends at most", got)
		}
	})
}

func TestFoldingInRareStates(t *testing.T) {
	OutputOf(t, CompilePlain(t, "folding", "-I"+filepath.Join(testbed.Root(), "c"), "-I"+testbed.Build("generated"), "programs/folding.c"))
}

// A jump from among the few stores that publish a record can still cost or repeat a call.
func TestCallsAfterAJumpOutOfPollsAreCounted(t *testing.T) {
	WithOneMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		r := Run(t, mpi, Job{Ranks: 1, Command: []string{Compile(t, mpi, "programs/timed_out_polls.c")}})
		if got := r.Report(t).Call("MPI_Barrier"); got.Count < 970 || got.Count > 1030 || got.BytesSent != 0 {
			t.Errorf("got %+v, want about 1,000 barriers", got)
		}
	})
}
