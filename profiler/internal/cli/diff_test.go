package cli

import (
	"path/filepath"
	"testing"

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
