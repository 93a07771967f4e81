package harness

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"commlens/profiler/format"
	"commlens/profiler/run"
	"commlens/tests/testbed"
)

// RunsIn returns the runs' folders in dir.
func RunsIn(dir string) []string {
	runs, _ := filepath.Glob(filepath.Join(dir, format.RunPrefix+"*"))
	return runs
}

// RunDir returns the folder of the job's one run.
func (r *Result) RunDir(t *testing.T) string {
	t.Helper()
	runs := RunsIn(r.Dir)
	if len(runs) != 1 {
		t.Fatalf("got the runs %v, want one\nstderr:\n%s", runs, Tail(r.Stderr))
	}
	return runs[0]
}

// Profiles returns the profiles of the job's one run, which has every rank.
func (r *Result) Profiles(t *testing.T) []*format.Profile {
	t.Helper()
	profiles := ProfilesIn(t, r.RunDir(t))
	if len(profiles) == 0 || len(profiles) != profiles[0].WorldSize {
		t.Fatalf("got %d profiles, want one for each rank\nstderr:\n%s", len(profiles), Tail(r.Stderr))
	}
	return profiles
}

// ProfilesIn returns the profiles that a run's ranks have saved, by rank. It fails
// at a damaged one.
func ProfilesIn(t *testing.T, dir string) []*format.Profile {
	t.Helper()
	r, err := run.Open(dir)
	if err != nil && (strings.Contains(err.Error(), "holds no profile") || strings.Contains(err.Error(), "have not saved yet")) {
		return nil
	}
	Check(t, err)
	var profiles []*format.Profile
	coverage, err := r.Each(nil, func(p *format.Profile) { profiles = append(profiles, p) })
	Check(t, err)
	for _, file := range coverage.BadFiles {
		if !file.Unsaved {
			t.Fatalf("%s: %s", file.Path, file.Reason)
		}
	}
	return profiles
}

func TracePath(run string, p *format.Profile) string {
	return filepath.Join(run, format.RankPath(p.Rank, p.WorldSize, format.TraceSuffix))
}

// SitesIn returns the sites from which a rank called a function.
func SitesIn(profile *format.Profile, function string) []format.Site {
	return slices.DeleteFunc(slices.Clone(profile.Sites), func(site format.Site) bool {
		return site.Count == 0 || profile.Functions[site.Function].Name != function
	})
}

func CountOf(profile *format.Profile, function string) (count uint64) {
	for _, site := range SitesIn(profile, function) {
		count += site.Count
	}
	return count
}

// ReportJSON is what `commlens report --json` promises to scripts.
type ReportJSON struct {
	Schema       int
	WorldSize    int   `json:"world_size"`
	MissingRanks []int `json:"missing_ranks"`
	Ranks        []struct {
		Rank               int
		Host, Program, End string
		WallS              float64 `json:"wall_s"`
		CommS              float64 `json:"comm_s"`
	}
	Calls      []ReportCall
	Sites      []ReportSite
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

type ReportCall struct {
	Name          string
	Count         uint64
	TimeS         float64 `json:"time_s"`
	BytesSent     uint64  `json:"bytes_sent"`
	BytesReceived uint64  `json:"bytes_received"`
}

type ReportSite struct {
	Call, Function, File string
	Line                 int
	Count                uint64
	TimeS                float64 `json:"time_s"`
}

type reportCell struct {
	From, To        int
	Messages, Bytes uint64
}

// ToolJSON runs commlens with --json, and decodes what it prints.
func ToolJSON(t *testing.T, into any, arguments ...string) {
	t.Helper()
	text := OutputOf(t, slices.Concat([]string{testbed.Tool()}, arguments, []string{"--json"})...)
	Check(t, json.Unmarshal([]byte(text), into))
}

// ReportOf returns the report of a run.
func ReportOf(t *testing.T, run string, flags ...string) *ReportJSON {
	t.Helper()
	report := new(ReportJSON)
	ToolJSON(t, report, append([]string{"report", run}, flags...)...)
	return report
}

// Report returns the report of the job's one run.
func (r *Result) Report(t *testing.T, flags ...string) *ReportJSON {
	t.Helper()
	return ReportOf(t, r.RunDir(t), flags...)
}

// Call returns a function's totals, which are zero if it was never called.
func (r *ReportJSON) Call(name string) ReportCall {
	for _, call := range r.Calls {
		if call.Name == name {
			return call
		}
	}
	return ReportCall{Name: name}
}

// SitesOf returns the sites of one function.
func (r *ReportJSON) SitesOf(name string) []ReportSite {
	return slices.DeleteFunc(slices.Clone(r.Sites), func(site ReportSite) bool { return site.Call != name })
}
