package tests

import (
	"maps"
	"path"
	"strings"
	"testing"
	"time"

	"commlens/profiler/format"
	"commlens/tests/testbed"
)

// regionPath names a region as outer/inner.
func regionPath(profile *format.Profile, index int) string {
	if index == 0 {
		return ""
	}
	region := profile.Regions[index]
	return path.Join(regionPath(profile, region.Parent), region.Name)
}

// checkRegions checks how often each region was entered.
func checkRegions(t *testing.T, profile *format.Profile, want map[string]uint64) {
	t.Helper()
	got := map[string]uint64{}
	for index := 1; index < len(profile.Regions); index++ {
		got[regionPath(profile, index)] += profile.Regions[index].Count
	}
	if !maps.Equal(got, want) {
		t.Errorf("rank %d: regions:\n got %v\nwant %v", profile.Rank, got, want)
	}
}

// checkCallsByRegion checks how often one function was called in each region.
func checkCallsByRegion(t *testing.T, profile *format.Profile, function string, want map[string]uint64) {
	t.Helper()
	got := map[string]uint64{}
	for _, site := range sitesIn(profile, function) {
		got[regionPath(profile, site.Region)] += site.Count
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

	forEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		for _, flags := range [][]string{{"-pie", "-fPIE"}, {"-no-pie", "-fno-PIE"}} {
			t.Run(flags[0], func(t *testing.T) {
				j := job{Ranks: 1, Command: []string{compile(t, mpi, append(flags, "programs/regions.c")...)}, Unprofiled: true}
				if r := run(t, mpi, j); r.Stdout != "done\n" || len(runsIn(r.Dir)) > 0 {
					t.Errorf("without the profiler: got the output %q and the runs %v", r.Stdout, runsIn(r.Dir))
				}
				j.Unprofiled = false
				r := run(t, mpi, j)
				profile := r.profiles(t)[0]
				checkRegions(t, profile, entries)
				checkCallsByRegion(t, profile, "MPI_Barrier", barriers)
				for index, region := range profile.Regions {
					if regionPath(profile, index) == "outer" && time.Duration(region.TimeNs) < 29*time.Millisecond {
						t.Errorf("outer took %d ns, although it slept for 30 ms", region.TimeNs)
					}
				}
				if len(profile.Gaps) == 0 {
					t.Error("nothing tells of the end that matches no region")
				}
				checkSite(t, r.report(t), "programs/regions.c", "MPI_Init(", "main", 1)
			})
		}
	})
}

func TestPcontrol(t *testing.T) {
	forEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		for _, profile := range runExpecting(t, mpi, 2, "programs/pcontrol.c").profiles(t) {
			times := profile.Times
			if time.Duration(times.PausedNs) < 195*time.Millisecond || times.BeginNs+times.WallNs+times.PausedNs > times.SavedNs {
				t.Errorf("rank %d: got %+v, want a pause of 200 ms or more, apart from the wall time", profile.Rank, times)
			}
		}
	})
}
