package record

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"commlens/profiler/format"
	. "commlens/tests/internal/harness"
	"commlens/tests/testbed"
)

func TestCountersCoverEachBurst(t *testing.T) {
	ForEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		r := Run(t, mpi, Job{Ranks: 2, Command: []string{Compile(t, mpi, "programs/counted.c")},
			Env: []string{Tracing, "COMMLENS_COUNTERS=Page_Faults, task-clock, instructions"}})
		checkTraces(t, r)
		reader, err := format.OpenTrace(TracePath(r.RunDir(t), r.Profiles(t)[1]))
		Check(t, err)
		names := reader.Header.Counters
		if len(names) == 0 {
			Missing(t, "perf_event_open is not permitted: %s", r.Stderr)
		}
		// Where there are no hardware counters, one rank says so.
		if warnings := strings.Count(r.Stderr, "cannot count instructions"); len(names)+warnings != 3 || !slices.Equal(names[:2], []string{"page-faults", "task-clock"}) {
			t.Fatalf("got the counters %q and the messages %q", names, r.Stderr)
		}
		burst := uint64(0)
		for record, err := reader.Next(); !errors.Is(err, io.EOF); record, err = reader.Next() {
			if record.Site == format.None {
				continue
			}
			name := reader.Definitions.Functions[reader.Definitions.Sites[record.Site].Function].Name
			if name == "MPI_Comm_rank" && len(record.Counters) > 0 {
				t.Error("a local call ended a burst")
			}
			if name != "MPI_Barrier" {
				continue
			}
			// Burst n touches 1,000 n pages, uses 10 n ms of CPU, and sleeps 50 ms.
			// The profiler's buffer takes a few faults of its own.
			burst++
			if c := record.Counters; len(c) != len(names) || c[0] < 1000*burst || c[0] > 1000*burst+50 || c[1] < 9e6*burst || c[1] > 10e6*burst+40e6 {
				t.Errorf("burst %d: got %v", burst, c)
			}
		}
		if burst != 3 {
			t.Errorf("got %d bursts, want 3", burst)
		}
	})
}
