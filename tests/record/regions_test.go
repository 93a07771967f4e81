package record

import (
	"maps"
	"strings"
	"testing"
	"time"

	"commlens/profiler/format"
	. "commlens/tests/internal/harness"
	"commlens/tests/testbed"
)

// checkCallsByRegion checks how often one function was called in each region.
func checkCallsByRegion(t *testing.T, profile *format.Profile, function string, want map[string]uint64) {
	t.Helper()
	got := map[string]uint64{}
	for _, site := range SitesIn(profile, function) {
		got[RegionPath(profile, site.Region)] += site.Count
	}
	if !maps.Equal(got, want) {
		t.Errorf("rank %d: %s by region:\n got %v\nwant %v", profile.Rank, function, got, want)
	}
}

func TestRegions(t *testing.T) {
	barriers := map[string]uint64{
		"": 1, "outer": 3, "outer/inner": 6, "outer/outer": 3, "inner": 1, "closed/left open": 1,
		"step 0, größe": 1, "step 1, größe": 1, strings.Repeat("x", 255): 1,
	}
	entries := maps.Clone(barriers)
	delete(entries, "")
	entries["before init"], entries["closed"], entries["after finalize"] = 1, 1, 1

	ForEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		for _, flags := range [][]string{{"-pie", "-fPIE"}, {"-no-pie", "-fno-PIE"}} {
			t.Run(flags[0], func(t *testing.T) {
				j := Job{Ranks: 1, Command: []string{Compile(t, mpi, append(flags, "programs/regions.c")...)}, Unprofiled: true}
				if r := Run(t, mpi, j); r.Stdout != "done\n" || len(RunsIn(r.Dir)) > 0 {
					t.Errorf("without the profiler: got the output %q and the runs %v", r.Stdout, RunsIn(r.Dir))
				}
				j.Unprofiled = false
				r := Run(t, mpi, j)
				profile := r.Profiles(t)[0]
				CheckRegions(t, profile, entries)
				checkCallsByRegion(t, profile, "MPI_Barrier", barriers)
				for index, region := range profile.Regions {
					if RegionPath(profile, index) == "outer" && time.Duration(region.TimeNs) < 29*time.Millisecond {
						t.Errorf("outer took %d ns, although it slept for 30 ms", region.TimeNs)
					}
				}
				if len(profile.Gaps) == 0 {
					t.Error("nothing tells of the end that matches no region")
				}
				CheckSite(t, r.Report(t), "programs/regions.c", "MPI_Init(", "main", 1)
			})
		}
	})
}

func TestPcontrol(t *testing.T) {
	ForEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		for _, profile := range RunExpecting(t, mpi, 2, "programs/pcontrol.c").Profiles(t) {
			times := profile.Times
			if time.Duration(times.PausedNs) < 195*time.Millisecond || times.BeginNs+times.WallNs+times.PausedNs > times.SavedNs {
				t.Errorf("rank %d: got %+v, want a pause of 200 ms or more, apart from the wall time", profile.Rank, times)
			}
		}
	})
}
