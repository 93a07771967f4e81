package harmless

import (
	"slices"
	"strings"
	"testing"

	"commlens/profiler/format"
	. "commlens/tests/internal/harness"
	"commlens/tests/testbed"
)

func TestCallsLeftByAnErrorHandler(t *testing.T) {
	ForEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		program := Compile(t, mpi, "programs/left_calls.cpp")
		for _, way := range []string{"longjmp", "exception"} {
			t.Run(way, func(t *testing.T) {
				t.Parallel()
				plain, r := LaunchBoth(t, mpi, withoutLauncher(program, way))
				WantText(t, r.Stdout, 1, "00\n") // 500 or 1000
				CheckEqual(t, "the output", r.Stdout, plain.Stdout)
				checkAdded(t, plain, r, "peak", 24) // 500 loans would take 140
				CheckCalls(t, r.Report(t), map[string]Totals{
					"MPI_Comm_call_errhandler": {500}, "MPI_Send": {500, 4000}, "MPI_Waitall": {500}, "MPI_Barrier": {500},
				})
				CheckWhole(t, r.Profiles(t)[0])
			})
		}
	})
}

func TestCommunicationOverALeftCall(t *testing.T) {
	ForEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		t.Parallel()
		program := Compile(t, mpi, "programs/covered_call.c")
		for _, command := range [][]string{{program}, {program, "thread"}} {
			for _, p := range launchAlike(t, mpi, Job{Ranks: 2, Command: command}).Profiles(t) {
				CheckEqual(t, "the left calls", CountOf(p, "MPI_Comm_call_errhandler"), 1)
				CheckEqual(t, "the barriers", CountOf(p, "MPI_Barrier"), 1)
				hasGap := slices.ContainsFunc(p.Gaps, func(gap format.Gap) bool { return gap.Partial })
				if hasGap && len(command) == 1 {
					t.Errorf("rank %d has the gaps %v", p.Rank, p.Gaps)
				}
				for _, site := range p.Sites {
					if p.Functions[site.Function].Name == "MPI_Barrier" && p.Times.CommNs+1 < site.TimeNs && !hasGap {
						t.Errorf("rank %d: %d ns of communication, and %d in the barrier", p.Rank, p.Times.CommNs, site.TimeNs)
					}
				}
			}
		}
	})
}

func TestCoroutines(t *testing.T) {
	ForEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		program := Compile(t, mpi, "programs/coroutines.c")
		for mode, calls := range map[string]map[string]uint64{
			"between":   {},
			"operation": {"MPI_Reduce_local": 200},
			"threads":   {"MPI_Reduce_local": 200},
			"query":     {"MPI_Grequest_start": 200, "MPI_Grequest_complete": 200},
			"cancelled": {"MPI_Reduce_local": 101, "MPI_Irecv": 100, "MPI_Isend": 100, "MPI_Waitall": 100},
		} {
			t.Run(mode, func(t *testing.T) {
				t.Parallel()
				j := withoutLauncher(program, mode)
				j.Env = append(j.Env, Tracing)
				r := launchAlike(t, mpi, j)
				WantText(t, r.Stdout, 1, "0 wrong\n")
				want := map[string]uint64{"MPI_Init_thread": 1, "MPI_Finalize": 1, "MPI_Op_create": 2,
					"MPI_Irecv": 200, "MPI_Isend": 200, "MPI_Waitall": 200}
				for name, count := range calls {
					want[name] = count
				}
				report, got := r.Report(t), map[string]uint64{}
				for _, call := range report.Calls {
					got[call.Name] = call.Count
				}
				CheckEqual(t, "the counts", got, want)

				hasGap := slices.ContainsFunc(r.Profiles(t)[0].Gaps, func(gap format.Gap) bool {
					return gap.Partial && strings.Contains(gap.Message, "coroutines")
				})
				if received := report.Call("MPI_Irecv").BytesReceived; received != 4*want["MPI_Irecv"] && !hasGap {
					t.Errorf("got %d bytes in %d receives, and no gap", received, want["MPI_Irecv"])
				}
				if hasGap && (mode == "between" || mode == "cancelled") {
					t.Error("there is a gap, although no call was resumed")
				}
			})
		}
	})
}

func TestSpellingsOfFortranNames(t *testing.T) {
	ForEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		t.Parallel()
		for _, spelling := range []string{"-funderscoring", "-fsecond-underscore"} {
			if spelling == "-fsecond-underscore" && mpi.Family == testbed.MPICH && mpi.Major >= 5 {
				continue // it has no such names
			}
			r := launchAlike(t, mpi, Job{Ranks: 1, Command: []string{Compile(t, mpi, spelling, "programs/twin_names.f90")}})
			CheckOnlyCalls(t, r.Report(t), map[string]Totals{"MPI_Init": {1}, "MPI_Barrier": {3}, "MPI_Finalize": {1}})
			CheckEqual(t, "the gaps", r.Profiles(t)[0].Gaps, nil)
		}
	})
}
