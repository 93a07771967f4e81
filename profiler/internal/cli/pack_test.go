package cli

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"commlens/profiler/format"
	"commlens/profiler/internal/runtest"
)

// samplePack is `halo 20` from examples/, traced on two ranks, as version 1
// packed it. It must never be written again: it stands for the files that users keep.
const samplePack = "../../run/testdata/version-1.commlens"

func succeed(t *testing.T, arguments ...string) string {
	t.Helper()
	status, stdout, stderr := commlens(arguments...)
	if status != 0 {
		t.Fatalf("%v ended with status %d: %s", arguments, status, stderr)
	}
	return stdout
}

func TestPackVersion1StillReads(t *testing.T) {
	const ranks, steps, neighbours, rowBytes = 2, 20, 2, 512 * 8
	var result struct {
		Warnings []string
		Messages int
		Sites    []struct {
			Call, Function, File string
			Bytes                int `json:"bytes_sent"`
		}
	}
	runtest.Check(t, json.Unmarshal([]byte(succeed(t, "waits", samplePack, "--json")), &result))
	runtest.Equal(t, "messages", result.Messages, ranks*steps*neighbours)
	runtest.Check(t, json.Unmarshal([]byte(succeed(t, "report", samplePack, "--json")), &result))
	runtest.Equal(t, "warnings", result.Warnings, []string{})
	sent := 0
	for _, site := range result.Sites {
		if site.Call == "MPI_Isend" && site.Function == "exchange_halos" && filepath.Base(site.File) == "halo.c" {
			sent += site.Bytes
		}
	}
	runtest.Equal(t, "bytes sent", sent, ranks*steps*neighbours*rowBytes)
	runtest.Contains(t, succeed(t, "dump", samplePack+"/rank-1.profile.zst"), "profile.rank 1\n")
	runtest.Contains(t, succeed(t, "dump", samplePack+"/rank-1.trace.zst"), "end complete\n")
}

func TestATroubledRunIsTheSamePacked(t *testing.T) {
	dir, pack := troubledRun(t, "app"), filepath.Join(t.TempDir(), "any name")
	file := func(rank int) string { return filepath.Join(dir, format.RankPath(rank, 16, format.ProfileSuffix)) }
	runtest.Check(t, os.Truncate(file(4), 0))
	runtest.Check(t, os.Rename(file(5), file(6)))
	runtest.Check(t, syscall.Mkfifo(file(5), 0o666))
	succeed(t, "pack", dir, "-o", pack)
	for _, command := range []string{"report", "memory"} {
		_, want, wantErrors := commlens(command, dir, "--json")
		_, got, gotErrors := commlens(command, pack, "--json")
		runtest.Equal(t, command, strings.ReplaceAll(got+gotErrors, pack, dir), want+wantErrors)
		runtest.Contains(t, gotErrors, "truncated", "saved nothing",
			"not a regular file", "it holds rank 5", "is not on this machine")
	}
	runtest.Equal(t, "a pack of a pack", succeed(t, "pack", pack, "-o", "-"), succeed(t, "pack", dir, "-o", "-"))
}

func TestALargeRunKeepsItsSubfolders(t *testing.T) {
	const size = 100_000
	dir, pack := t.TempDir(), filepath.Join(t.TempDir(), "large"+format.PackSuffix)
	perFolder := map[string]int{}
	for rank := range size {
		perFolder[filepath.Dir(format.RankPath(rank, size, format.ProfileSuffix))]++
	}
	for folder, files := range perFolder {
		if files > 2048 || folder == "." {
			t.Errorf("%s gets %d ranks", folder, files)
		}
	}
	for _, rank := range []int{0, 5000, size - 1} {
		runtest.NewRank(rank, size).Save(t, dir)
	}
	succeed(t, "pack", dir, "-o", pack, "--ranks", "1-99999")
	var result struct{ Ranks []struct{ Rank int } }
	runtest.Check(t, json.Unmarshal([]byte(succeed(t, "report", filepath.Dir(pack), "--json")), &result))
	runtest.Equal(t, "ranks", result.Ranks, []struct{ Rank int }{{5000}, {size - 1}})
}

// Each byte is either unused, or its change is named: no result is quietly wrong.
func TestDamageToAPackIsNamed(t *testing.T) {
	const stride = 13
	path := filepath.Join(t.TempDir(), "run"+format.PackSuffix)
	whole := []byte(succeed(t, "pack", samplePack, "--no-trace", "-o", "-"))
	runtest.Check(t, os.WriteFile(path, whole, 0o666))
	want := succeed(t, "report", path, "--json")
	for at := 0; at < len(whole); at += stride {
		flipped := slices.Clone(whole)
		flipped[at] ^= 1 << (at % 8)
		for _, content := range [][]byte{flipped, whole[:at]} {
			runtest.Check(t, os.WriteFile(path, content, 0o666))
			if _, got, stderr := commlens("report", path, "--json"); got != want && !strings.Contains(stderr, path) {
				t.Fatalf("damage at byte %d of %d changed the report, and stderr has %q", at, len(content), stderr)
			}
		}
	}
	_, content := sampleArchive(t)
	newer := bytes.Replace(unsealed(t, content(format.PackIndexName)), []byte("version\x01"), []byte("version\x02"), 1)
	withIndex(t, path, resealed(t, newer))
	status, _, stderr := commlens("report", path)
	runtest.Equal(t, "status", status, statusFailed)
	runtest.Contains(t, stderr, "version 2", "use a newer commlens")
}

func TestNothingOverwritesAPackUnasked(t *testing.T) {
	dir := runtest.NewWorld(1).Save(t).Dir
	t.Chdir(t.TempDir())
	pack := filepath.Base(dir) + format.PackSuffix
	succeed(t, "pack", dir)
	for _, arguments := range [][]string{
		{"pack", dir}, {"pack", pack, "-o", pack}, {"report", pack, "--html", "./" + pack},
		{"export", "--format", "pprof", "-o", pack},
	} {
		status, _, _ := commlens(arguments...)
		runtest.Equal(t, strings.Join(arguments, " "), status, statusUsage)
	}
	status, _, _ := commlens("pack", dir, "--ranks", "7", "-o", pack)
	runtest.Equal(t, "a pack of no rank", status, statusFailed)
	succeed(t, "report", pack)
	entries, _ := os.ReadDir(".")
	runtest.Equal(t, "files left", len(entries), 1)
}

// The server's load must lack the job's own traffic, however its run is named.
func TestMapAsksTheServerForTheRunByItsName(t *testing.T) {
	var asked []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if job := r.URL.Query().Get("job"); job != "" {
			asked = append(asked, job)
		}
		_, _ = io.WriteString(w, `{"schema": 1}`)
	}))
	defer server.Close()
	dir := filepath.Join(t.TempDir(), "commlens-job7")
	runtest.NewRank(0, 1).Save(t, dir)
	t.Chdir(dir)
	succeed(t, "pack", "-o", "..")
	for _, run := range []string{dir, ".", dir + format.PackSuffix} {
		commlens("map", run, "--server", server.URL)
	}
	runtest.Equal(t, "jobs", asked, slices.Repeat([]string{"commlens-job7"}, 3))
}

func TestAPackDoesNotHideARun(t *testing.T) {
	world := runtest.NewWorld(2)
	world[1].Times.StartUnixNs++
	dir := world.Save(t).Dir
	runs := filepath.Dir(dir)
	part := filepath.Join(runs, "part"+format.PackSuffix)
	succeed(t, "pack", dir, "--ranks", "1", "-o", part)
	// As `commlens pack -o - >new.commlens` finds it.
	runtest.Check(t, os.WriteFile(filepath.Join(runs, "new"+format.PackSuffix), nil, 0o666))
	runtest.Contains(t, succeed(t, "report", runs, "--json"), `"run": "`+dir+`"`)
	runtest.Check(t, os.RemoveAll(dir))
	runtest.Contains(t, succeed(t, "report", runs, "--json"), `"run": "`+part+`"`)
}
