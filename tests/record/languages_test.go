package record

import (
	"path/filepath"
	"strings"
	"testing"

	. "commlens/tests/internal/harness"
	"commlens/tests/testbed"
)

func TestFortran(t *testing.T) {
	ForEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		for _, binding := range []string{"MPIF_H", "USE_MPI", "USE_F08"} {
			t.Run(binding, func(t *testing.T) {
				program := Compile(t, mpi, "-D"+binding, "-ffree-line-length-none", "-fallow-argument-mismatch",
					"../../include/commlens.f90", FortranSource)
				if binding == "USE_F08" { // the regions must also run without the profiler
					Run(t, mpi, Job{Ranks: 4, Command: []string{program}, Unprofiled: true})
				}
				CheckFortran(t, Run(t, mpi, Job{Ranks: 4, Command: []string{program}}))
			})
		}
	})
}

func TestFortranCallbacks(t *testing.T) {
	const source = "programs/fortran_callbacks.f90"
	ForEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		report := Run(t, mpi, Job{Ranks: 2, Command: []string{Compile(t, mpi, source)}}).Report(t)
		CheckOnlyCalls(t, report, map[string]Totals{
			"MPI_Init": {2}, "MPI_Comm_create_keyval": {2}, "MPI_Comm_set_attr": {2 * 2}, "MPI_Comm_delete_attr": {2},
			"MPI_Barrier": {2 * 2}, "MPI_Finalize": {2},
		})
		CheckSite(t, report, source, "MPI_Barrier(", "on_delete", 2*2)
	})
}

func TestCPlusPlus(t *testing.T) {
	const source = "programs/objects.cpp"
	ForEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		r := Run(t, mpi, Job{Ranks: 2, Command: []string{Compile(t, mpi, source)}})
		report := r.Report(t)
		CheckCalls(t, report, map[string]Totals{"MPI_Bcast": {2, 80, 80}, "MPI_Barrier": {2}})
		CheckSite(t, report, source, "MPI_Bcast(", "physics::Field<double>::share", 2)
		for _, profile := range r.Profiles(t) {
			checkCallsByRegion(t, profile, "MPI_Bcast", map[string]uint64{"share": 1})
			checkCallsByRegion(t, profile, "MPI_Barrier", map[string]uint64{"": 1})
		}
	})
}

func TestPython(t *testing.T) {
	ForEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		script := filepath.Join(testbed.Root(), "tests", "record", "programs", "python_job.py")
		j := Job{Ranks: 3, Command: []string{PythonFor(t, mpi), script}, Unprofiled: true}
		plain := Run(t, mpi, j)
		j.Unprofiled = false
		r := Run(t, mpi, j)
		const results = "[{'left': 2.0, 'sum': 1}, {'left': 0.0, 'sum': 3}, {'left': 1.0, 'sum': 6}] [32, 9, 64]\n"
		if r.Stdout != plain.Stdout || !strings.HasPrefix(r.Stdout, results) {
			t.Errorf("got\n%swant, as without the profiler,\n%swhich begins\n%s", r.Stdout, plain.Stdout, results)
		}
		CheckCalls(t, r.Report(t), map[string]Totals{"MPI_Sendrecv_replace": {3, 3 * 800, 3 * 800}, "MPI_Scan": {3, 3 * 20, 3 * 20}})
		checkBothEndsAgree(t, r.Profiles(t))
	})
}

func TestThreads(t *testing.T) {
	ForEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		r := RunExpecting(t, mpi, 2, "../programs/threads.c", "-pthread")
		CheckCalls(t, r.Report(t), map[string]Totals{"MPI_Isend": {10000, 40000, 0}})
	})
}

func TestSessions(t *testing.T) {
	ForEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		r := Run(t, mpi, Job{Ranks: 3, Command: []string{Compile(t, mpi, "programs/sessions.c")}})
		if strings.Contains(r.Stdout, "unsupported") {
			t.Skip("this MPI has no sessions")
		}
		CheckExpectations(t, r)
	})
}

func TestCallbacks(t *testing.T) {
	ForEachMPI(t, func(t *testing.T, mpi *testbed.MPI) { RunExpecting(t, mpi, 2, "../programs/callbacks.c") })
}

func TestMPIWithSHMEM(t *testing.T) {
	ForEachSHMEM(t, func(t *testing.T, shmem *testbed.MPI) {
		program := Compile(t, shmem, "programs/mixed.c")
		for name, command := range map[string][]string{"shmem_first": {program}, "mpi_first": {program, "mpi"}} {
			t.Run(name, func(t *testing.T) { CheckExpectations(t, Run(t, shmem, Job{Ranks: 2, Command: command})) })
		}
	})
}
