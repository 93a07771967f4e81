package cli

import (
	"path/filepath"
	"strings"
	"testing"

	"commlens/profiler/format"
	"commlens/profiler/internal/runtest"
)

func TestFailAboveKeepsTheOrderNamed(t *testing.T) {
	large := runtest.NewWorld(4)
	for _, rank := range large {
		rank.Times.WallNs /= 2
	}
	slow, quick := runtest.NewWorld(2).Save(t).Dir, large.Save(t).Dir
	status, text, _ := commlens("diff", slow, quick, "--fail-above", "10%")
	runtest.Equal(t, "status when quicker", status, 0)
	runtest.Contains(t, text, filepath.Base(filepath.Dir(slow)))
	status, _, complaint := commlens("diff", quick, slow, "--fail-above", "10%")
	runtest.Equal(t, "status when slower", status, 1)
	runtest.Contains(t, complaint, "grew by 100.0%")
}

// Two ranks that only compute, on one CPU, would take half the time on two.
func TestDiffNamesARunThatLackedCPUs(t *testing.T) {
	crowded := runtest.NewWorld(2)
	for _, rank := range crowded {
		rank.Process.CPUs = []format.Range{{First: 0, Stride: 1, Count: 1}}
	}
	_, text, _ := commlens("diff", runtest.NewWorld(1).Save(t).Dir, crowded.Save(t).Dir)
	runtest.Contains(t, text, "Run B was short of CPUs, which cost it up to 50.0% of its time")
	runtest.Equal(t, "runs named", strings.Count(text, "short of CPUs"), 1)
}
