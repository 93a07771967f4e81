package record

import (
	"slices"
	"strings"
	"testing"

	. "commlens/tests/internal/harness"
	"commlens/tests/testbed"
)

func TestPerformanceVariables(t *testing.T) {
	ForEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		program := Compile(t, mpi, "programs/queues.c")
		type variable struct {
			Name      string
			Ranks     int
			Sum, Peak float64
			PeakRank  int `json:"peak_rank"`
		}
		read := func(setting string) ([]variable, Result) {
			r := Run(t, mpi, Job{Ranks: 3, Command: []string{program}, Env: []string{"COMMLENS_VARIABLES=" + setting}})
			if r.Stdout != "funneled: 1\n" {
				t.Errorf("the level of threading changed: %q", r.Stdout)
			}
			var report struct{ Variables []variable }
			ToolJSON(t, &report, "report", r.Dir)
			return report.Variables, *r
		}

		all, r := read("all")
		if mpi.Family != testbed.OpenMPI { // as usually built, MPICH has none
			if len(all) == 0 && !strings.Contains(r.Stderr, "COMMLENS_VARIABLES names no performance variable") {
				t.Errorf("got no variable and no warning:\n%s", r.Stderr)
			}
			return
		}
		want := variable{Name: "pml_ob1_unexpected_msgq_length", Ranks: 3, Sum: 0, Peak: 2 * 7, PeakRank: 0}
		if !slices.Contains(all, want) || len(all) < 3 {
			t.Errorf("got %+v, want %+v among others", all, want)
		}
		if some, _ := read(" PML_ob1_unexpected*, nothing"); !slices.Equal(some, []variable{want}) {
			t.Errorf("got %+v, want only %+v", some, want)
		}
	})
}

// Open MPI's shmem_finalize ends MPI too, and a reading falls due after that.
func TestPerformanceVariablesEndWithTheMPI(t *testing.T) {
	ForEachSHMEM(t, func(t *testing.T, shmem *testbed.MPI) {
		command := []string{Compile(t, shmem, "programs/mixed.c"), "mpi", "late"}
		CheckExpectations(t, Run(t, shmem, Job{Ranks: 2, Command: command, Env: []string{"COMMLENS_VARIABLES=all"}}))
	})
}
