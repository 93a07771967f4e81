package run_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"commlens/profiler/format"
	"commlens/profiler/internal/runtest"
	"commlens/profiler/run"
)

// The sample is the three ranks of tests/programs/deadlocks.c, killed in their ring.
// It must never be written again: it stands for the files that users keep.
const nodeSample = "testdata/slots-1/node-sample" + format.NodeSuffix

func copyOfNodeSample(t *testing.T) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "commlens-3p")
	runtest.Check(t, os.CopyFS(dir, os.DirFS(filepath.Dir(nodeSample))))
	return dir
}

func TestANodesFileIsOpenedOnceForAllItsRanks(t *testing.T) {
	dir := copyOfNodeSample(t)
	if found, err := run.Find(filepath.Dir(dir)); found != dir {
		t.Errorf("found %q and %v, want %s", found, err, dir)
	}
	r, err := run.Open(dir)
	runtest.Check(t, err)
	runtest.Check(t, os.RemoveAll(dir)) // so it cannot be opened again
	var peers []int
	_, err = r.Each(nil, func(p *format.Profile) { peers = append(peers, p.Threads[0].InFlight.Peer) })
	runtest.Check(t, err)
	if !slices.Equal(peers, []int{1, 2, 0}) {
		t.Errorf("the ranks wait for %v", peers)
	}
}

func TestAProfileInANodesFileHasAName(t *testing.T) {
	for _, folder := range []string{filepath.Dir(nodeSample), nodeSample} {
		source, err := run.FindFile(filepath.Join(folder, "rank-2"+format.ProfileSuffix))
		runtest.Check(t, err)
		if p, err := source.Profile(); err != nil || p.Rank != 2 {
			t.Errorf("%s gives %+v and %v", folder, p, err)
		}
	}
}

func TestAnUnreadableNodeIsNamed(t *testing.T) {
	dir := copyOfNodeSample(t)
	lost := filepath.Join(dir, "node-lost"+format.NodeSuffix)
	runtest.Check(t, os.WriteFile(lost, []byte("something else"), 0o666))
	r, err := run.Open(dir)
	runtest.Check(t, err)
	coverage, err := r.Each(nil, func(*format.Profile) {})
	runtest.Check(t, err)
	if len(coverage.BadFiles) != 1 || coverage.BadFiles[0].Path != lost || len(coverage.Missing) != 0 {
		t.Errorf("got %+v", coverage)
	}
}
