package run_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"commlens/profiler/format"
	"commlens/profiler/internal/runtest"
	"commlens/profiler/run"
)

func visited(t *testing.T, dir string, selection run.Selection) ([]int, run.Coverage) {
	t.Helper()
	r, err := run.Open(dir)
	runtest.Check(t, err)
	var ranks []int
	coverage, err := r.Each(selection, func(p *format.Profile) { ranks = append(ranks, p.Rank) })
	runtest.Check(t, err)
	return ranks, coverage
}

func TestBadFilesAreNamedAndTheRestIsRead(t *testing.T) {
	dir := t.TempDir()
	var paths []string
	for _, rank := range runtest.NewWorld(12) {
		paths = append(paths, rank.Save(t, dir))
	}
	runtest.NewRank(0, 2).Save(t, dir)
	runtest.Check(t, os.Truncate(paths[1], 0))
	runtest.Check(t, os.Truncate(paths[2], 50))
	runtest.Check(t, os.Rename(paths[4], paths[3]))
	runtest.Check(t, os.WriteFile(paths[5]+".1234.tmp", []byte("torn"), 0o666))

	ranks, coverage := visited(t, dir, nil)
	runtest.Equal(t, "visited", ranks, []int{5, 6, 7, 8, 9, 10, 11})
	runtest.Equal(t, "missing", coverage.Missing, []int{0, 1, 2, 3, 4})
	runtest.Equal(t, "bad files", len(coverage.BadFiles), 4)
	for i, reason := range []string{"a run of 2 ranks", "empty", "truncated", "holds rank 4"} {
		runtest.Equal(t, "path", coverage.BadFiles[i].Path, paths[i])
		runtest.Contains(t, coverage.BadFiles[i].Reason, reason)
	}
}

func TestAProfileOfAnotherLaunchIsLeftOut(t *testing.T) {
	dir := t.TempDir()
	for i, rank := range runtest.NewWorld(3) {
		rank.Process.LaunchID = []string{"stray", "ours", "ours"}[i]
		rank.Save(t, dir)
	}
	ranks, coverage := visited(t, dir, nil)
	runtest.Equal(t, "visited", ranks, []int{1, 2})
	runtest.Contains(t, coverage.BadFiles[0].Reason, "another launch")
}

func TestSubfoldersOfALargeRun(t *testing.T) {
	dir := t.TempDir()
	for _, rank := range []int{10000, 2048, 7, 4096} {
		runtest.NewRank(rank, 10001).Save(t, dir)
	}
	selection, err := run.ParseSelection("0-5000:2048, 10000")
	runtest.Check(t, err)
	ranks, coverage := visited(t, dir, selection)
	runtest.Equal(t, "visited", ranks, []int{2048, 4096, 10000})
	runtest.Equal(t, "missing", coverage.Missing, []int{0})
}

func TestFindTakesTheRunThatStartedLast(t *testing.T) {
	dir := t.TempDir()
	for i, name := range []string{"commlens-b", "commlens-c", "renamed"} {
		rank := runtest.NewRank(i%2, 2)
		rank.Times.StartUnixNs += []int64{0, 2, 1}[i]
		rank.Save(t, filepath.Join(dir, name))
	}
	runtest.Check(t, os.Mkdir(filepath.Join(dir, "source"), 0o777))
	want := filepath.Join(dir, "commlens-c")
	for _, path := range []string{dir, want} {
		got, err := run.Find(path)
		runtest.Check(t, err)
		runtest.Equal(t, "the run of "+path, got, want)
	}
	if _, err := run.Find(filepath.Join(dir, "source")); err == nil {
		t.Error("an empty folder was taken for a run")
	}
}

func TestARunThatNeverSavedSaysSo(t *testing.T) {
	dir := t.TempDir()
	runtest.Check(t, os.Truncate(runtest.NewRank(0, 1).Save(t, dir), 0))
	if _, err := run.Open(dir); err == nil {
		t.Error("it was opened")
	} else {
		runtest.Contains(t, err.Error(), "COMMLENS_SNAPSHOT")
	}
}

func TestRankListsReadBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ranks := rapid.SliceOfNDistinct(rapid.IntRange(0, 12), 1, 12, rapid.ID).Draw(t, "ranks")
		slices.Sort(ranks)
		selection, err := run.ParseSelection(run.FormatRanks(ranks))
		if err != nil {
			t.Fatal(err)
		}
		for rank := range 15 {
			if selection.Has(rank) != slices.Contains(ranks, rank) {
				t.Fatalf("%q is wrong about rank %d", run.FormatRanks(ranks), rank)
			}
		}
	})
	for _, text := range []string{"", "a", "-1", "3-1", "1-", "0-4:0", "1 2", "99999999999"} {
		if _, err := run.ParseSelection(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}
