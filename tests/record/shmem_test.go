package record

import (
	"strings"
	"testing"

	. "commlens/tests/internal/harness"
	"commlens/tests/testbed"
)

func TestSHMEMBytes(t *testing.T) {
	ForEachSHMEM(t, func(t *testing.T, shmem *testbed.MPI) {
		for _, name := range []string{"transfers", "collectives"} {
			t.Run(name, func(t *testing.T) { RunExpecting(t, shmem, 4, "../programs/shmem_"+name+".c") })
		}
		for _, feature := range []string{"signals", "teams"} {
			t.Run(feature, func(t *testing.T) {
				// Open MPI 5 declares more than it implements, so ask by trying.
				j := Job{Ranks: 4, Command: []string{Compile(t, shmem, "../programs/shmem_teams.c"), feature}, Unprofiled: true}
				if r := Launch(t, shmem, j); r.Status != 0 || !strings.Contains(r.Stdout, "supported") {
					t.Skipf("this OpenSHMEM has no %s", feature)
				}
				j.Unprofiled = false
				CheckExpectations(t, Run(t, shmem, j))
			})
		}
	})
}

func TestStartPEs(t *testing.T) {
	ForEachSHMEM(t, func(t *testing.T, shmem *testbed.MPI) { RunExpecting(t, shmem, 2, "programs/start_pes.c") })
}

func TestSymmetricHeap(t *testing.T) {
	const source = "../programs/shmem_heap.c"
	ForEachSHMEM(t, func(t *testing.T, shmem *testbed.MPI) {
		r := Run(t, shmem, Job{Ranks: 2, Command: []string{Compile(t, shmem, source)}})
		heap := memoryOf(t, r.RunDir(t)).Symmetric
		if heap.PeakBytes != 10800 || heap.LiveBytes != 800 || heap.Failed != 2 {
			t.Errorf("got %+v, want a peak of 10800 bytes, 800 live and 2 failures", heap)
		}
		got := map[int][3]uint64{}
		for _, site := range heap.Sites {
			got[site.Line] = [3]uint64{site.Allocations, site.PeakBytes, site.LiveBytes}
		}
		for call, want := range map[string][3]uint64{
			"shmem_malloc(1000)": {1, 1000, 0},
			"shmem_calloc(":      {1, 3000, 0},
			"shmem_align(":       {1, 500, 500},
			"shmem_realloc(a":    {1, 2000, 0},
			"shmalloc(":          {1, 7000, 0},
			"shmemalign(":        {1, 300, 300},
			"shrealloc(":         {1, 8000, 0},
			"shmem_malloc(600)":  {10, 600, 0},
		} {
			if got := got[LineOf(t, source, call)]; got != want {
				t.Errorf("%s: got the allocations, peak and live bytes %v, want %v", call, got, want)
			}
		}
		for _, profile := range r.Profiles(t) {
			var highest uint64
			for _, bytes := range profile.Timeline.HeapBytes {
				highest = max(highest, bytes)
			}
			if highest != 10800 {
				t.Errorf("PE %d: the timeline's heap peaks at %d, want 10800", profile.Rank, highest)
			}
		}
	})
}
