package tests

import (
	"testing"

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
			forEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
				source := "programs/" + program.name + ".c"
				runExpecting(t, mpi, program.ranks, source)
				if mpi.Family == testbed.MPICH && mpi.Major >= 4 || mpi.Major >= 6 {
					t.Run("large_counts", func(t *testing.T) { runExpecting(t, mpi, program.ranks, source, "-DLARGE_COUNTS") })
				}
			})
		})
	}
}

func TestBytesBeyond32Bits(t *testing.T) {
	forEachMPI(t, func(t *testing.T, mpi *testbed.MPI) { runExpecting(t, mpi, 1, "programs/huge.c") })
}

// runExpecting compiles, runs and checks a program that states expectations.
func runExpecting(t *testing.T, mpi *testbed.MPI, ranks int, arguments ...string) *result {
	t.Helper()
	r := run(t, mpi, job{Ranks: ranks, Command: []string{compile(t, mpi, arguments...)}})
	checkExpectations(t, r)
	return r
}
