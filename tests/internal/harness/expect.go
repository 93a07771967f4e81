package harness

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"commlens/profiler/format"
	"commlens/tests/testbed"
)

// figures holds numbers under the keys of programs/expect.h.
type figures map[string]uint64

func expectedFigures(t *testing.T, dir string, rank int) figures {
	t.Helper()
	want := figures{}
	for line := range strings.Lines(ReadText(t, filepath.Join(dir, fmt.Sprint("expected-", rank)))) {
		text, key, _ := strings.Cut(strings.TrimSpace(line), " ")
		number, err := strconv.ParseUint(text, 10, 64)
		Check(t, err)
		want[key] += number
	}
	if len(want) == 0 {
		t.Fatalf("rank %d expects nothing", rank)
	}
	return want
}

func (f figures) addTraffic(key string, traffic format.Traffic) {
	f[key+" messages"] += traffic.Messages
	f[key+" bytes"] += traffic.Bytes
}

// recordedFigures returns the figures that must be expected unless they are 0,
// and those that are compared only where they are expected.
func recordedFigures(profile *format.Profile) (strict, optional figures) {
	strict, optional = figures{}, figures{}
	for _, site := range profile.Sites {
		if site.Region == 0 {
			continue
		}
		function := profile.Functions[site.Function]
		key := profile.Regions[site.Region].Name + ": " + function.Name
		if function.Class.Communicates() {
			strict[key+" count"] += site.Count
		} else {
			optional[key+" count"] += site.Count
		}
		strict[key+" bytes_sent"] += site.BytesSent
		strict[key+" bytes_received"] += site.BytesReceived
		strict[key+" errors"] += site.Errors
		strict[key+" unknown_sizes"] += site.UnknownSizes
		optional[key+" empty_polls"] += site.EmptyPolls
	}
	for _, peer := range profile.Peers {
		key := fmt.Sprint("peer ", peer.Rank)
		strict.addTraffic(key+" sent", peer.Sent)
		strict.addTraffic(key+" received", peer.Received)
		strict.addTraffic(key+" put", peer.Put)
		strict.addTraffic(key+" got", peer.Got)
	}
	for _, file := range profile.Files {
		strict["file "+file.Name+" opens"] += file.Opens
		strict.addTraffic("file "+file.Name+" read", file.Read)
		strict.addTraffic("file "+file.Name+" written", file.Written)
	}
	return strict, optional
}

// CheckExpectations compares a run with what its program expected of it.
func CheckExpectations(t *testing.T, r *Result) {
	t.Helper()
	differences := map[string][]int{} // to the ranks that show each
	wantMatrix := Matrix{}
	profiles := r.Profiles(t)
	for rank, profile := range profiles {
		CheckWhole(t, profile)
		want := expectedFigures(t, r.Dir, rank)
		got, optional := recordedFigures(profile)
		for key := range want {
			got[key] += optional[key]
		}
		for key := range got {
			if got[key] != want[key] {
				difference := fmt.Sprintf("%s: got %d, want %d", key, got[key], want[key])
				differences[difference] = append(differences[difference], rank)
			}
		}
		for peer := range profiles {
			key := fmt.Sprint("peer ", peer)
			wantMatrix.Add(rank, peer, want[key+" sent messages"], want[key+" sent bytes"])
			wantMatrix.Add(rank, peer, want[key+" put messages"], want[key+" put bytes"])
			wantMatrix.Add(peer, rank, want[key+" got messages"], want[key+" got bytes"])
		}
	}
	for _, difference := range slices.Sorted(maps.Keys(differences)) {
		t.Errorf("%s, on ranks %v", difference, differences[difference])
	}
	if !t.Failed() {
		wantMatrix.Check(t, r.Report(t))
	}
}

// CheckWhole checks what holds for every rank that has finalized in good order.
func CheckWhole(t *testing.T, profile *format.Profile) {
	t.Helper()
	if profile.End.Kind != format.EndFinalize || profile.PendingCount != 0 {
		t.Errorf("rank %d: got the end %q with %d requests pending, want finalize with none",
			profile.Rank, profile.End.Kind, profile.PendingCount)
	}
	var unknownSizes uint64
	for _, site := range profile.Sites {
		unknownSizes += site.UnknownSizes
		// Each time is rounded to a nanosecond on its own.
		if Sum(site.Durations.Counts) != site.Count || site.MinNs > site.MaxNs ||
			site.TimeNs+site.Count < site.MinNs*site.Count || site.TimeNs > (site.MaxNs+1)*site.Count {
			t.Errorf("rank %d: the times of %s disagree: %+v", profile.Rank, profile.Functions[site.Function].Name, site)
		}
	}
	for _, gap := range profile.Gaps {
		if gap.Partial && unknownSizes == 0 {
			t.Errorf("rank %d is partial: %s", profile.Rank, gap.Message)
		}
	}
}

func Sum(numbers []uint64) (total uint64) {
	for _, number := range numbers {
		total += number
	}
	return total
}

// RunExpecting compiles, runs and checks a program that states expectations.
func RunExpecting(t *testing.T, mpi *testbed.MPI, ranks int, arguments ...string) *Result {
	t.Helper()
	r := Run(t, mpi, Job{Ranks: ranks, Command: []string{Compile(t, mpi, arguments...)}})
	CheckExpectations(t, r)
	return r
}

// Matrix holds the traffic from one rank to another.
type Matrix map[[2]int]format.Traffic

func (m Matrix) Add(from, to int, messages, bytes uint64) {
	if cell := [2]int{from, to}; messages > 0 {
		m[cell] = format.Traffic{Messages: m[cell].Messages + messages, Bytes: m[cell].Bytes + bytes}
	}
}

// Check compares every cell with the report's.
func (m Matrix) Check(t *testing.T, report *ReportJSON) {
	t.Helper()
	got := Matrix{}
	for _, cell := range report.Matrix {
		got.Add(cell.From, cell.To, cell.Messages, cell.Bytes)
	}
	if !maps.Equal(got, m) || len(report.Matrix) != len(m) {
		t.Errorf("matrix:\n got %v\nwant %v", got, m)
	}
}

// Totals is a function's count, bytes sent and bytes received.
type Totals [3]uint64

// CheckCalls compares the named functions with the report's.
func CheckCalls(t *testing.T, report *ReportJSON, want map[string]Totals) {
	t.Helper()
	for _, name := range slices.Sorted(maps.Keys(want)) {
		call := report.Call(name)
		if got := (Totals{call.Count, call.BytesSent, call.BytesReceived}); got != want[name] {
			t.Errorf("%s: got the count, sent and received %v, want %v", name, got, want[name])
		}
	}
}

// CheckOnlyCalls is checkCalls for a run that calls nothing else.
func CheckOnlyCalls(t *testing.T, report *ReportJSON, want map[string]Totals) {
	t.Helper()
	CheckCalls(t, report, want)
	for _, call := range report.Calls {
		if _, known := want[call.Name]; !known {
			t.Errorf("%s: got %d calls, want none", call.Name, call.Count)
		}
	}
}
