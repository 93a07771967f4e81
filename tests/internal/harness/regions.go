package harness

import (
	"maps"
	"path"
	"testing"

	"commlens/profiler/format"
)

// RegionPath names a region as outer/inner.
func RegionPath(profile *format.Profile, index int) string {
	if index == 0 {
		return ""
	}
	region := profile.Regions[index]
	return path.Join(RegionPath(profile, region.Parent), region.Name)
}

// CheckRegions checks how often each region was entered.
func CheckRegions(t *testing.T, profile *format.Profile, want map[string]uint64) {
	t.Helper()
	got := map[string]uint64{}
	for index := 1; index < len(profile.Regions); index++ {
		got[RegionPath(profile, index)] += profile.Regions[index].Count
	}
	if !maps.Equal(got, want) {
		t.Errorf("rank %d: regions:\n got %v\nwant %v", profile.Rank, got, want)
	}
}
