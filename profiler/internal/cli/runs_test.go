package cli

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"commlens/profiler/format"
	"commlens/profiler/internal/analysis/runs"
	"commlens/profiler/internal/runtest"
)

// saveJob writes a run of an hour that starts on a day after runtest.Start. Every rank
// but the first waits in a barrier for so many minutes.
func saveJob(t *testing.T, dir, user, program string, day, ranks int, minutes uint64) {
	const hour = 3600 * runtest.Second
	for _, r := range runtest.NewWorld(ranks) {
		r.Process.User, r.Process.Program, r.Process.JobID = user, program, fmt.Sprint(day)
		r.Times.StartUnixNs += int64(day) * 24 * hour
		r.Times.WallNs, r.Times.SavedNs = hour, hour
		if r.Rank > 0 {
			r.Call("MPI_Barrier", format.ClassCollective, 1, 1, minutes*60*runtest.Second, 0)
		}
		r.Save(t, dir)
	}
}

// centre has jobs 1 to 3, which lose 1.5, 0 and 0.75 core-hours.
func centre(t *testing.T) string {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	dir := t.TempDir()
	saveJob(t, dir+"/ada/monday/a", "ada", "ocean", 1, 4, 30)
	saveJob(t, dir+"/ada/b", "ada", "wind", 2, 8, 0)
	saveJob(t, dir+"/bob/c", "bob", "ocean", 3, 2, 45)
	return dir
}

type runsJSON struct {
	runs.Listing
	Groups []runs.Group
}

func listRuns(t *testing.T, arguments ...string) (listing runsJSON, stderr string) {
	t.Helper()
	status, stdout, stderr := commlens(append([]string{"runs", "--json"}, arguments...)...)
	runtest.Equal(t, "status after "+stderr, status, 0)
	runtest.Check(t, json.Unmarshal([]byte(stdout), &listing))
	return listing, stderr
}

func TestRunsAreFilteredAndSorted(t *testing.T) {
	dir := centre(t)
	secondDay := time.Unix(0, runtest.Start).Add(48 * time.Hour).Format(time.RFC3339)
	for flags, want := range map[string]string{
		"": "321", "--sort lost": "132", "--sort ranks": "213", "--sort comm": "312", "--user ada": "21",
		"--program oc*": "31", "--job 1,2": "21", "--min-ranks 4": "21", "--finding imbalance": "31", "--user eve": "",
		"--since " + secondDay: "32", "--until " + secondDay: "1", dir + "/ada": "321",
	} {
		listing, _ := listRuns(t, append(strings.Fields(flags), dir)...)
		got := ""
		for _, r := range listing.Runs {
			got += r.JobID
		}
		runtest.Equal(t, "jobs with "+flags, got, want)
	}
	for _, flags := range []string{"--sort size", "--by host", "--since soon", "--top 0", "--json --brief"} {
		status, _, _ := commlens(append([]string{"runs", dir}, strings.Fields(flags)...)...)
		runtest.Equal(t, "status with "+flags, status, statusUsage)
	}
}

func TestRunsAreAddedUp(t *testing.T) {
	dir := centre(t)
	listing, _ := listRuns(t, dir, "--by", "program")
	runtest.Equal(t, "the first group", listing.Groups[0], runs.Group{
		Name: "ocean", Runs: 2, CommShare: 2.25 / 6, CoreTime: runs.CoreTime{Used: 6 * 3600, Lost: 2.25 * 3600},
		Causes: []runs.Cause{{Kind: "imbalance", Runs: 2, Lost: 2.25 * 3600, Example: dir + "/ada/monday/a"}},
	})
	_, text, _ := commlens("runs", dir, "--by", "user")
	runtest.Contains(t, text, "3 runs: 14.00 core-hours, of which 2.25 (16.1%)", "imbalance (100.0% of the loss)")
	_, text, _ = commlens("runs", dir, "--by", "user", "--csv", "-")
	runtest.Contains(t, text, "\nada,2,0.125,43200,5400,imbalance,5400,")
	_, text, _ = commlens("runs", dir, "--brief")
	runtest.Contains(t, text, "wind on 8 ranks, the largest of 3 runs\n")
	runtest.Equal(t, "lines of --brief", strings.Count(text, "\n"), 5)
}

func TestARunAndItsPacksCountOnce(t *testing.T) {
	dir := centre(t)
	folder, whole := dir+"/ada/monday/a", dir+"/job.commlens"
	commlens("pack", folder, "-o", whole)
	commlens("pack", folder, "-o", dir+"/bob/part.commlens", "--ranks", "2-3")
	check := func(wantRun string) {
		t.Helper()
		listing, _ := listRuns(t, dir, "--job", "1")
		runtest.Equal(t, "runs", len(listing.Runs), 1)
		r := listing.Runs[0]
		runtest.Equal(t, "the run", fmt.Sprintln(r.Path, r.Pack, r.Partial), fmt.Sprintln(wantRun, whole, false))
	}
	check(folder)
	runtest.Check(t, os.Remove(filepath.Join(folder, format.RankPath(0, 4, format.ProfileSuffix))))
	check(whole)
	runtest.Check(t, os.RemoveAll(folder))
	check(whole)
	status, _, _ := commlens("runs", dir, "--csv", whole)
	runtest.Equal(t, "status of writing over a pack", status, statusUsage)
}

func TestRunsSkipsWhatItMayNotRead(t *testing.T) {
	dir := centre(t)
	runtest.Check(t, os.WriteFile(dir+"/broken.commlens", []byte("text"), 0o644))
	runtest.Check(t, os.Symlink(dir, dir+"/ada/loop"))
	runtest.Check(t, os.Chmod(dir+"/bob", 0))
	t.Cleanup(func() { runtest.Check(t, os.Chmod(dir+"/bob", 0o700)) })
	// Root reads everything, unless its thread gives that up. The thread ends with the test.
	runtime.LockOSThread()
	runtest.Check(t, unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &new([2]unix.CapUserData)[0]))
	listing, stderr := listRuns(t, dir)
	runtest.Equal(t, "runs and skipped paths", []int{len(listing.Runs), len(listing.Skipped)}, []int{2, 2})
	runtest.Contains(t, stderr, "skipped 1 path that you may not read", "skipped "+dir+"/broken.commlens: ")
}

func TestUsersTextStaysTextInRuns(t *testing.T) {
	dir := t.TempDir()
	saveJob(t, dir+"/\x1b[2J", "=1+1", "@a,\"b\"\n\x1b[2J", 1, 2, 0)
	for _, flags := range []string{"", "--brief", "--by program", "--csv -", "--by program --csv -"} {
		_, text, _ := commlens(append([]string{"runs", dir, "--no-cache"}, strings.Fields(flags)...)...)
		runtest.Contains(t, text, `\n\x1b[2J`)
		runtest.Equal(t, "an escape with "+flags, strings.Contains(text, "\x1b"), false)
	}
	_, text, _ := commlens("runs", dir, "--no-cache", "--csv", "-")
	rows, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	runtest.Check(t, err)
	runtest.Equal(t, "user and program", rows[1][1:3], []string{"'=1+1", `'@a,"b"\n\x1b[2J`})
}
