package tests

import (
	"encoding/json"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"commlens/profiler/format"
	"commlens/tests/testbed"
)

// runsIn returns the runs' folders in dir.
func runsIn(dir string) []string {
	runs, _ := filepath.Glob(filepath.Join(dir, format.RunPrefix+"*"))
	return runs
}

// runDir returns the folder of the job's one run.
func (r *result) runDir(t *testing.T) string {
	t.Helper()
	runs := runsIn(r.Dir)
	if len(runs) != 1 {
		t.Fatalf("got the runs %v, want one\nstderr:\n%s", runs, tail(r.Stderr))
	}
	return runs[0]
}

// profiles returns the profiles of the job's one run, which has every rank.
func (r *result) profiles(t *testing.T) []*format.Profile {
	t.Helper()
	profiles := profilesIn(t, r.runDir(t))
	if len(profiles) == 0 || len(profiles) != profiles[0].WorldSize {
		t.Fatalf("got %d profiles, want one for each rank\nstderr:\n%s", len(profiles), tail(r.Stderr))
	}
	return profiles
}

// profilesIn returns the profiles that a run's ranks have saved, by rank.
func profilesIn(t *testing.T, run string) []*format.Profile {
	t.Helper()
	var profiles []*format.Profile
	check(t, filepath.WalkDir(run, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, format.ProfileSuffix) {
			return err
		}
		if info, err := entry.Info(); err != nil || info.Size() == 0 {
			return err
		}
		profile, err := format.ReadFile(path)
		profiles = append(profiles, profile)
		return err
	}))
	slices.SortFunc(profiles, func(a, b *format.Profile) int { return a.Rank - b.Rank })
	return profiles
}

func tracePath(run string, p *format.Profile) string {
	return filepath.Join(run, format.RankPath(p.Rank, p.WorldSize, format.TraceSuffix))
}

// sitesIn returns the sites from which a rank called a function.
func sitesIn(profile *format.Profile, function string) []format.Site {
	return slices.DeleteFunc(slices.Clone(profile.Sites), func(site format.Site) bool {
		return site.Count == 0 || profile.Functions[site.Function].Name != function
	})
}

func countOf(profile *format.Profile, function string) (count uint64) {
	for _, site := range sitesIn(profile, function) {
		count += site.Count
	}
	return count
}

// reportJSON is what `commlens report --json` promises to scripts.
type reportJSON struct {
	Schema       int
	WorldSize    int   `json:"world_size"`
	MissingRanks []int `json:"missing_ranks"`
	Ranks        []struct {
		Rank               int
		Host, Program, End string
		WallS              float64 `json:"wall_s"`
		CommS              float64 `json:"comm_s"`
	}
	Calls      []reportCall
	Sites      []reportSite
	Matrix     []reportCell
	Efficiency struct {
		Parallel, Communication float64
		LoadBalance             float64 `json:"load_balance"`
	}
	InFlight []struct {
		Rank, Peer, Tag, Line int
		Call, File            string
		SinceS                float64 `json:"since_s"`
	} `json:"in_flight"`
	Findings []struct{ Kind, Message string }
}

type reportCall struct {
	Name          string
	Count         uint64
	TimeS         float64 `json:"time_s"`
	BytesSent     uint64  `json:"bytes_sent"`
	BytesReceived uint64  `json:"bytes_received"`
}

type reportSite struct {
	Call, Function, File string
	Line                 int
	Count                uint64
	TimeS                float64 `json:"time_s"`
}

type reportCell struct {
	From, To        int
	Messages, Bytes uint64
}

// toolJSON runs commlens with --json, and decodes what it prints.
func toolJSON(t *testing.T, into any, arguments ...string) {
	t.Helper()
	text := outputOf(t, slices.Concat([]string{testbed.Tool()}, arguments, []string{"--json"})...)
	check(t, json.Unmarshal([]byte(text), into))
}

// reportOf returns the report of a run.
func reportOf(t *testing.T, run string, flags ...string) *reportJSON {
	t.Helper()
	report := new(reportJSON)
	toolJSON(t, report, append([]string{"report", run}, flags...)...)
	return report
}

// report returns the report of the job's one run.
func (r *result) report(t *testing.T, flags ...string) *reportJSON {
	t.Helper()
	return reportOf(t, r.runDir(t), flags...)
}

// call returns a function's totals, which are zero if it was never called.
func (r *reportJSON) call(name string) reportCall {
	for _, call := range r.Calls {
		if call.Name == name {
			return call
		}
	}
	return reportCall{Name: name}
}

// sitesOf returns the sites of one function.
func (r *reportJSON) sitesOf(name string) []reportSite {
	return slices.DeleteFunc(slices.Clone(r.Sites), func(site reportSite) bool { return site.Call != name })
}
