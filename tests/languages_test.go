package tests

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"commlens/profiler/format"
	"commlens/tests/testbed"
)

const fortranSource = "programs/bindings.F90"

// fortranCalls gives every call of the Fortran program, summed over its ranks.
var fortranCalls = []struct {
	name, subroutine string
	totals           totals
}{
	{"MPI_Init", "join_world", totals{4}},
	{"MPI_Comm_rank", "join_world", totals{4}},
	{"MPI_Barrier", "collectives", totals{4 * 3}},
	{"MPI_Allreduce", "collectives", totals{4 * 5, 4 * 5 * 4, 4 * 5 * 4}},
	{"MPI_Alltoall", "collectives", totals{4 * 10, 4 * 10 * 16, 4 * 10 * 16}},
	{"MPI_Gatherv", "collectives", totals{4, 4 * 4, 16}},
	{"MPI_Alltoallw", "collectives", totals{4, 4 * 16, 4 * 16}},
	{"MPI_Sendrecv", "messages", totals{4, 4 * 12, 4 * 12}},
	{"MPI_Irecv", "messages", totals{4, 0, 4 * 20}},
	{"MPI_Isend", "messages", totals{4, 4 * 20, 0}},
	{"MPI_Waitall", "messages", totals{4}},
	{"MPI_Get_address", "from_bottom", totals{4}},
	{"MPI_Type_create_hindexed", "from_bottom", totals{4}},
	{"MPI_Type_commit", "from_bottom", totals{4}},
	{"MPI_Bcast", "from_bottom", totals{4, 8, 3 * 8}},
	{"MPI_Type_free", "from_bottom", totals{4}},
	{"MPI_Comm_split", "by_parity", totals{4}},
	{"MPI_Comm_size", "by_parity", totals{4}},
	{"MPI_Comm_free", "by_parity", totals{4}},
	{"MPI_File_open", "padded_file", totals{4}},
	{"MPI_File_write_at_all", "padded_file", totals{4, 4 * 4, 0}},
	{"MPI_File_close", "padded_file", totals{4}},
	{"MPI_Finalize", "leave_world", totals{4}},
}

func TestFortran(t *testing.T) {
	forEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		for _, binding := range []string{"MPIF_H", "USE_MPI", "USE_F08"} {
			t.Run(binding, func(t *testing.T) {
				program := compile(t, mpi, "-D"+binding, "-ffree-line-length-none", "-fallow-argument-mismatch",
					"../include/commlens.f90", fortranSource)
				if binding == "USE_F08" { // the regions must also run without the profiler
					run(t, mpi, job{Ranks: 4, Command: []string{program}, Unprofiled: true})
				}
				checkFortran(t, run(t, mpi, job{Ranks: 4, Command: []string{program}}))
			})
		}
	})
}

func checkFortran(t *testing.T, r *result) {
	t.Helper()
	report := r.report(t)
	calls, cells := map[string]totals{}, matrix{}
	for _, call := range fortranCalls {
		calls[call.name] = call.totals
		checkSite(t, report, fortranSource, call.name+"(", call.subroutine, call.totals[0])
	}
	checkOnlyCalls(t, report, calls)
	for rank, profile := range r.profiles(t) {
		cells.add(rank, (rank+1)%4, 2, 12+20)
		checkWhole(t, profile)
		checkRegions(t, profile, map[string]uint64{"outer": 1, "outer/inner": 3})
		want := []format.File{{Name: "padded.dat", Opens: 1, Written: format.Traffic{Messages: 1, Bytes: 4}}}
		if !slices.Equal(profile.Files, want) {
			t.Errorf("rank %d: got the files %+v, want %+v", rank, profile.Files, want)
		}
	}
	cells.check(t, report)
	if data := readText(t, filepath.Join(r.Dir, "padded.dat")); len(data) != 16 {
		t.Errorf("padded.dat has %d bytes, want 16", len(data))
	}
}

func TestFortranCallbacks(t *testing.T) {
	const source = "programs/fortran_callbacks.f90"
	forEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		report := run(t, mpi, job{Ranks: 2, Command: []string{compile(t, mpi, source)}}).report(t)
		checkOnlyCalls(t, report, map[string]totals{
			"MPI_Init": {2}, "MPI_Comm_create_keyval": {2}, "MPI_Comm_set_attr": {2 * 2}, "MPI_Comm_delete_attr": {2},
			"MPI_Barrier": {2 * 2}, "MPI_Finalize": {2},
		})
		checkSite(t, report, source, "MPI_Barrier(", "on_delete", 2*2)
	})
}

func TestCPlusPlus(t *testing.T) {
	const source = "programs/objects.cpp"
	forEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		r := run(t, mpi, job{Ranks: 2, Command: []string{compile(t, mpi, source)}})
		report := r.report(t)
		checkCalls(t, report, map[string]totals{"MPI_Bcast": {2, 80, 80}, "MPI_Barrier": {2}})
		checkSite(t, report, source, "MPI_Bcast(", "physics::Field<double>::share", 2)
		for _, profile := range r.profiles(t) {
			checkCallsByRegion(t, profile, "MPI_Bcast", map[string]uint64{"share": 1})
			checkCallsByRegion(t, profile, "MPI_Barrier", map[string]uint64{"": 1})
		}
	})
}

// pythonFor returns a Python whose mpi4py is built for this MPI.
func pythonFor(t *testing.T, mpi *testbed.MPI) string {
	t.Helper()
	python := filepath.Join(mpi.Prefix, "bin", "python3")
	if mpi.Prefix == "" {
		if mpi.Name != testbed.OpenMPI {
			t.Skip("Debian builds mpi4py for Open MPI alone")
		}
		needDebian(t, mpi)
		needFile(t, "/usr/lib/python3/dist-packages/mpi4py")
		return "/usr/bin/python3"
	}
	if _, err := os.Stat(python); err != nil || mpi.Name != mpi.Family {
		t.Skipf("%s has no mpi4py for %s", mpi.Prefix, mpi.Name)
	}
	return python
}

func TestPython(t *testing.T) {
	forEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		script := filepath.Join(testbed.Root(), "tests", "programs", "python_job.py")
		j := job{Ranks: 3, Command: []string{pythonFor(t, mpi), script}, Unprofiled: true}
		plain := run(t, mpi, j)
		j.Unprofiled = false
		r := run(t, mpi, j)
		const results = "[{'left': 2.0, 'sum': 1}, {'left': 0.0, 'sum': 3}, {'left': 1.0, 'sum': 6}] [32, 9, 64]\n"
		if r.Stdout != plain.Stdout || !strings.HasPrefix(r.Stdout, results) {
			t.Errorf("got\n%swant, as without the profiler,\n%swhich begins\n%s", r.Stdout, plain.Stdout, results)
		}
		checkCalls(t, r.report(t), map[string]totals{"MPI_Sendrecv_replace": {3, 3 * 800, 3 * 800}, "MPI_Scan": {3, 3 * 20, 3 * 20}})
		checkBothEndsAgree(t, r.profiles(t))
	})
}

func TestThreads(t *testing.T) {
	forEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		r := runExpecting(t, mpi, 2, "programs/threads.c", "-pthread")
		checkCalls(t, r.report(t), map[string]totals{"MPI_Isend": {10000, 40000, 0}})
	})
}

func TestSessions(t *testing.T) {
	forEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		r := run(t, mpi, job{Ranks: 3, Command: []string{compile(t, mpi, "programs/sessions.c")}})
		if strings.Contains(r.Stdout, "unsupported") {
			t.Skip("this MPI has no sessions")
		}
		checkExpectations(t, r)
	})
}

func TestCallbacks(t *testing.T) {
	forEachMPI(t, func(t *testing.T, mpi *testbed.MPI) { runExpecting(t, mpi, 2, "programs/callbacks.c") })
}

func TestMPIWithSHMEM(t *testing.T) {
	forEachSHMEM(t, func(t *testing.T, shmem *testbed.MPI) {
		program := compile(t, shmem, "programs/mixed.c")
		for name, command := range map[string][]string{"shmem_first": {program}, "mpi_first": {program, "mpi"}} {
			t.Run(name, func(t *testing.T) { checkExpectations(t, run(t, shmem, job{Ranks: 2, Command: command})) })
		}
	})
}
