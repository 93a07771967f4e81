package record

import (
	"testing"

	. "commlens/tests/internal/harness"
	"commlens/tests/testbed"
)

// Each of these programs states its own expectations: see programs/expect.h.
func TestBytes(t *testing.T) {
	for _, program := range []struct {
		name  string
		ranks int
	}{
		{"point_to_point", 4},
		{"requests", 4},
		{"collectives", 4},
		{"intercommunicators", 4},
		{"neighbourhoods", 4},
		{"one_sided", 4},
		{"files", 2},
	} {
		t.Run(program.name, func(t *testing.T) {
			ForEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
				source := "../programs/" + program.name + ".c"
				RunExpecting(t, mpi, program.ranks, source)
				if mpi.Family == testbed.MPICH && mpi.Major >= 4 || mpi.Major >= 6 {
					t.Run("large_counts", func(t *testing.T) { RunExpecting(t, mpi, program.ranks, source, "-DLARGE_COUNTS") })
				}
			})
		})
	}
}

func TestHazards(t *testing.T) {
	ForEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		program := Compile(t, mpi, "programs/hazards.c", "-pthread")
		CheckExpectations(t, Run(t, mpi, Job{Ranks: 2, Command: []string{program}}))

		// After a longjmp out of a call, later ones are not taken for its callbacks.
		plain := Run(t, mpi, Job{Ranks: 2, Command: []string{program, "jump"}, Unprofiled: true})
		r := Run(t, mpi, Job{Ranks: 2, Command: []string{program, "jump"}})
		if r.Stdout != plain.Stdout { // lending statuses can change a wait's result
			t.Errorf("got %q, and %q unprofiled", r.Stdout, plain.Stdout)
		}
		if times := r.Profiles(t)[0].Times; times.CommNs < 100e6 {
			t.Errorf("rank 0 waited about 0.3 s for rank 1, but has %+v", times)
		}
		CheckCalls(t, r.Report(t), map[string]Totals{"MPI_Send": {2 + 4, 4 * 40}, "MPI_Barrier": {2}})
	})
}

func TestBytesBeyond32Bits(t *testing.T) {
	ForEachMPI(t, func(t *testing.T, mpi *testbed.MPI) { RunExpecting(t, mpi, 1, "programs/huge.c") })
}
