package placement

import (
	"math"
	"math/rand/v2"
	"testing"

	. "commlens/tests/internal/harness"
	"commlens/tests/placement/placements"
	"commlens/tests/testbed"
)

func TestPlacementsAgainstScotch(t *testing.T) {
	NeedCommand(t, "scotch_gmap")
	NeedCommand(t, "time")
	dir := t.TempDir()
	var logSum, tori float64
	for i, c := range placements.Cases(1, true) {
		// Every other case, which keeps each program and each machine.
		if i%2 == 1 {
			continue
		}
		own, err := c.Commlens(testbed.Tool(), dir)
		Check(t, err)
		scotch, err := c.Scotch(dir)
		Check(t, err)
		if own.HopBytes > scotch.HopBytes {
			t.Errorf("%s: %d hop-bytes, and Scotch has %d", c.Name, own.HopBytes, scotch.HopBytes)
		}
		if c.IsTorus {
			logSum, tori = logSum+math.Log(float64(own.HopBytes)/float64(scotch.HopBytes)), tori+1
		}
	}
	if mean := math.Exp(logSum / tori); mean > 0.9 {
		t.Errorf("on tori, hop-bytes are %.3f of Scotch's", mean)
	}
}

func TestShuffledStencilReachesItsOptimum(t *testing.T) {
	NeedCommand(t, "time")
	c := placements.NewCase(rand.New(rand.NewPCG(1, 0)), placements.Stencil(true, false, 16, 16, 16), placements.Torus(1, 16, 16, 16))
	own, err := c.Commlens(testbed.Tool(), t.TempDir())
	Check(t, err)
	if edges := int64(3 * c.Ranks); own.HopBytes != edges {
		t.Errorf("%d hops for %d edges", own.HopBytes, edges)
	}
}
