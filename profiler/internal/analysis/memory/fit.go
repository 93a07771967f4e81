package memory

import (
	"math"
	"slices"
)

// The qualities of a fit.
const (
	FitExact = "exact" // every run lies on it, to the byte
	FitGood  = "good"
	FitPoor  = "poor" // it grows at every step, but not evenly
	FitStep  = "step" // it grew between some sizes only, so it is not projected
)

// goodR2 lets no step pass for a line: sizes of 2, 4 and 8 with equal rises
// between them come to 0.964.
const goodR2 = 0.995

// Size is how large a run was.
type Size struct {
	PEs     int `json:"pes"`
	PerNode int `json:"pes_per_node"` // on its fullest host
}

// line is bytes as a function of a run's size.
type line struct {
	perPE, perLocalPE float64
	steepest          float64 // perPE at its worst; greater only in a poor fit
	r2                float64
	quality           string
}

// separable reports whether the runs tell growth with all PEs from growth with
// a node's: that is, unless the second is a rising line of the first.
func separable(sizes []Size) bool {
	pes, local := columns(sizes)
	both := dot(local, local)
	return both == 0 || dot(pes, local) <= 0 || dot(pes, pes)*both-dot(pes, local)*dot(pes, local) > 1e-9*dot(pes, pes)*both
}

func columns(sizes []Size) (pes, local []float64) {
	for _, size := range sizes {
		pes, local = append(pes, float64(size.PEs)), append(local, float64(size.PerNode))
	}
	return centred(pes), centred(local)
}

func centred(values []float64) []float64 {
	sum, out := 0.0, slices.Clone(values)
	for _, value := range values {
		sum += value
	}
	for i := range out {
		out[i] -= sum / float64(len(values))
	}
	return out
}

func dot(a, b []float64) (sum float64) {
	for i := range a {
		sum += a[i] * b[i]
	}
	return sum
}

// fit finds the simplest line that explains the bytes of some runs, by least
// squares. It reports false if they never rise with the size.
func fit(sizes []Size, bytes []float64) (line, bool) {
	pes, local := columns(sizes)
	y := centred(bytes)
	pp, pl, ll, py, ly, yy := dot(pes, pes), dot(pes, local), dot(local, local), dot(pes, y), dot(local, y), dot(y, y)
	if yy == 0 {
		return line{}, false
	}
	candidates := []line{{perPE: py / pp}}
	if separable(sizes) && ll > 0 {
		candidates = append(candidates, line{perLocalPE: ly / ll})
		// Any three runs lie on some plane, so that takes a fourth.
		if determinant := pp*ll - pl*pl; distinct(sizes) > 3 && determinant > 1e-9*pp*ll {
			candidates = append(candidates, line{perPE: (py*ll - ly*pl) / determinant, perLocalPE: (ly*pp - py*pl) / determinant})
		}
	}
	for i := range candidates {
		c := &candidates[i]
		c.perPE, c.perLocalPE = roundSlope(c.perPE), roundSlope(c.perLocalPE)
		residual := 0.0
		for k := range y {
			miss := y[k] - c.perPE*pes[k] - c.perLocalPE*local[k]
			residual += miss * miss
		}
		switch c.r2, c.steepest = max(1-residual/yy, 0), c.perPE; {
		case c.perPE < 0 || c.perLocalPE < 0:
		case residual < 0.25:
			c.quality = FitExact
		case c.r2 >= goodR2:
			c.quality = FitGood
		}
	}
	for _, quality := range []string{FitExact, FitGood} {
		if i := slices.IndexFunc(candidates, func(c line) bool { return c.quality == quality }); i >= 0 {
			return candidates[i], true
		}
	}
	return uneven(sizes, bytes, candidates[0].r2)
}

// uneven takes as growth only what every step shows. Most that is not a line is
// paid once, such as a library that larger jobs load.
func uneven(sizes []Size, bytes []float64, r2 float64) (line, bool) {
	least, most := math.Inf(1), 0.0
	for i, small := range sizes {
		for k, large := range sizes {
			if large.PEs > small.PEs && large.PerNode >= small.PerNode {
				slope := roundSlope((bytes[k] - bytes[i]) / float64(large.PEs-small.PEs))
				least, most = min(least, slope), max(most, slope)
			}
		}
	}
	if least <= 0 || most == 0 {
		return line{r2: r2, quality: FitStep}, most > 0
	}
	return line{perPE: least, steepest: most, r2: r2, quality: FitPoor}, true
}

// roundSlope rounds away the error of floating point, and the sign of its zeros.
func roundSlope(slope float64) float64 { return math.Round(slope*1e6)/1e6 + 0 }

func distinct[T comparable](values []T) int {
	seen := map[T]bool{}
	for _, value := range values {
		seen[value] = true
	}
	return len(seen)
}
