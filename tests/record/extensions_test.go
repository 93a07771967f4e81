package record

import (
	"slices"
	"strings"
	"testing"

	"commlens/profiler/format"
	. "commlens/tests/internal/harness"
	"commlens/tests/testbed"
)

// On a library without extensions, this shows that their stubs are not taken for them.
func TestExtensionsAreCounted(t *testing.T) {
	ForEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		plain, r := LaunchBoth(t, mpi, Job{Ranks: 2, Command: []string{Compile(t, mpi, "programs/extensions.c")}})
		t.Logf("%s has %q", mpi.Name, plain.Stdout)
		CheckEqual(t, "the output", r.Stdout, plain.Stdout)
		CheckExpectations(t, r)
		report := OutputOf(t, testbed.Tool(), "report", "--json", r.RunDir(t))
		WantText(t, report, strings.Count(plain.Stdout, "streams"), "MPIX_Stream_recv are too low")
	})
}

func TestExtensionWithUnknownTrafficLeavesAGap(t *testing.T) {
	ForEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		plain, r := LaunchBoth(t, mpi, Job{Ranks: 2, Command: []string{Compile(t, mpi, "programs/extensions.c"), "threads"}})
		if !strings.Contains(plain.Stdout, "threads") {
			t.Skipf("%s has no thread communicators", mpi.Name)
		}
		CheckCalls(t, r.Report(t), map[string]Totals{"MPIX_Threadcomm_init": {2}})
		for _, p := range r.Profiles(t) {
			if !slices.ContainsFunc(p.Gaps, func(gap format.Gap) bool {
				return gap.Partial && strings.Contains(gap.Message, "MPIX_Threadcomm_init")
			}) {
				t.Errorf("rank %d has the gaps %+v", p.Rank, p.Gaps)
			}
		}
	})
}
