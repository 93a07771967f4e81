package tests

import (
	"slices"
	"strings"
	"testing"

	"commlens/profiler/format"
	"commlens/tests/testbed"
)

// On a library without extensions, this shows that their stubs are not taken for them.
func TestExtensionsAreCounted(t *testing.T) {
	forEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		plain, r := launchBoth(t, mpi, job{Ranks: 2, Command: []string{compile(t, mpi, "programs/extensions.c")}})
		t.Logf("%s has %q", mpi.Name, plain.Stdout)
		checkEqual(t, "the output", r.Stdout, plain.Stdout)
		checkExpectations(t, r)
		report := outputOf(t, testbed.Tool(), "report", "--json", r.runDir(t))
		wantText(t, report, strings.Count(plain.Stdout, "streams"), "MPIX_Stream_recv are too low")
	})
}

func TestExtensionWithUnknownTrafficLeavesAGap(t *testing.T) {
	forEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		plain, r := launchBoth(t, mpi, job{Ranks: 2, Command: []string{compile(t, mpi, "programs/extensions.c"), "threads"}})
		if !strings.Contains(plain.Stdout, "threads") {
			t.Skipf("%s has no thread communicators", mpi.Name)
		}
		checkCalls(t, r.report(t), map[string]totals{"MPIX_Threadcomm_init": {2}})
		for _, p := range r.profiles(t) {
			if !slices.ContainsFunc(p.Gaps, func(gap format.Gap) bool {
				return gap.Partial && strings.Contains(gap.Message, "MPIX_Threadcomm_init")
			}) {
				t.Errorf("rank %d has the gaps %+v", p.Rank, p.Gaps)
			}
		}
	})
}
