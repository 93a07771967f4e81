package agent

import (
	"fmt"
	"math/rand/v2"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"commlens/profiler/format"
	"commlens/profiler/internal/fabric"
	"commlens/profiler/internal/runtest"
)

// saveAs writes a rank of a user's run, with some random text of 7 bits a byte. An
// agent believes the user in a profile only if root owns it.
func saveAs(t *testing.T, dir, user string, rank, size, bulk int) {
	noise := make([]byte, bulk)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise) // never fails
	for i := range noise {
		noise[i] &= 0x7f
	}
	p := runtest.NewRank(rank, size)
	p.Process.User = user
	p.Process.Libraries = []string{string(noise)}
	p.End.Kind = format.EndSnapshot
	p.Times.StartUnixNs = time.Now().Add(-10 * time.Second).UnixNano()
	path := filepath.Join(dir, fmt.Sprintf("commlens-%dp-%s", size, user), format.RankPath(rank, size, format.ProfileSuffix))
	runtest.Check(t, os.MkdirAll(filepath.Dir(path), 0o777))
	runtest.Check(t, format.WriteFile(path, p.Profile))
}

func TestOneUserCannotFillAReport(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can save profiles for several users")
	}
	const bulk = maxHeldBytes * 2 / 15 // as 7/8 of that, eight fit and nine do not
	dir := t.TempDir()
	a, err := New(Options{Host: "node0", Root: t.TempDir(), Dirs: []string{dir}})
	runtest.Check(t, err)
	server := httptest.NewServer(a.Handler())
	defer server.Close()
	await := func(want map[string]int) (problems string) {
		t.Helper()
		var got map[string]int
		for deadline := time.Now().Add(time.Minute); fmt.Sprint(got) != fmt.Sprint(want); time.Sleep(searchEvery) {
			if time.Now().After(deadline) {
				t.Fatalf("got the ranks %v, want %v", got, want)
			}
			report, err := fabric.FetchReport(t.Context(), server.Client(), server.URL)
			runtest.Check(t, err)
			got, problems = map[string]int{}, strings.Join(report.Problems, "\n")
			for _, rank := range report.Ranks {
				got[rank.User]++
			}
		}
		return problems
	}
	for rank := range 9 {
		saveAs(t, dir, "ada", rank, 9, bulk)
	}
	await(map[string]int{"ada": 8})
	for rank := range 6 {
		saveAs(t, dir, "bob", rank, 6, bulk)
	}
	runtest.Contains(t, await(map[string]int{"ada": 4, "bob": 4}), "what ada runs is left out")
}

func TestEvictionOrder(t *testing.T) {
	m := newMachine(t, false)
	offer := func(user string, rank int, running bool, bytes int) bool {
		return m.follow(fmt.Sprint(user, rank),
			&followed{Rank: fabric.Rank{User: user, Running: running, File: make([]byte, bytes)}}, m.now)
	}
	for rank := range fabric.MaxReportRanks {
		offer("ada", rank, rank != 7, 1)
	}
	runtest.Equal(t, "one rank too many", []bool{offer("ada", -1, true, 1), offer("bob", 0, true, 1)}, []bool{false, true})
	runtest.Equal(t, "the ended one has gone",
		[]any{m.followed["ada7"] == nil, len(m.followed)}, []any{true, fabric.MaxReportRanks})

	rest := maxHeldBytes - m.heldBytes
	runtest.Equal(t, "growing to the limit, and past it",
		[]bool{offer("ada", 0, true, 1+rest), offer("ada", 1, true, 2)}, []bool{true, false})
	runtest.Equal(t, "another user's growing", offer("bob", 0, true, 2), true)
	runtest.Equal(t, "the largest has gone", []any{m.followed["ada0"] == nil, m.heldBytes},
		[]any{true, fabric.MaxReportRanks - 2 + 2})
}

func TestOneUsersManyRunsHideNoOthers(t *testing.T) {
	crowded, quiet := t.TempDir(), t.TempDir()
	for i := range 8 {
		runtest.Check(t, os.Mkdir(fmt.Sprintf("%s/commlens-%dp-%d", crowded, smallRun, i), 0o777))
	}
	runtest.Check(t, os.Mkdir(quiet+"/commlens-1p-0", 0o777))
	runtest.Contains(t, strings.Join(runsIn([]string{crowded, quiet}, 4), " "), quiet)

	if os.Geteuid() != 0 {
		t.Skip("only root can make folders for another user")
	}
	m := newMachine(t, false)
	m.Dirs, m.dir = []string{crowded, quiet}, quiet
	m.save(0, 1, "node0", format.EndSnapshot)
	for _, name := range names(crowded) { // each is newer, and takes all the reads of a search
		runtest.Check(t, os.Chown(filepath.Join(crowded, name), 1, 1))
		runtest.Check(t, os.Chtimes(filepath.Join(crowded, name), m.now, m.now.Add(time.Minute)))
	}
	m.expect(0, "")
	m.expect(time.Second, "0 runs")
}
