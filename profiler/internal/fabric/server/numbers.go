package server

import (
	"math"

	"commlens/profiler/internal/fabric/server/api"
)

// ratio is a gap if the whole is not positive, or either is a gap.
func ratio(part, whole float64) api.Number {
	if !(whole > 0) {
		return api.Gap()
	}
	return api.Number(part / whole)
}

// fraction is a ratio of at most 1, to four places.
func fraction(part, whole float64) api.Number {
	return api.Number(math.Round(1e4*max(0, min(1, float64(ratio(part, whole))))) / 1e4)
}

func rounded(n api.Number) api.Number { return api.Number(math.Round(float64(n))) }

// highestFirst orders numbers downwards, with gaps last.
func highestFirst(a, b api.Number) int {
	switch {
	case a > b || a.Known() && !b.Known():
		return -1
	case b > a || b.Known() && !a.Known():
		return 1
	}
	return 0
}

// plus adds what is known.
func plus(a, b api.Number) api.Number {
	if !a.Known() {
		return b
	} else if !b.Known() {
		return a
	}
	return a + b
}

func thousandths(n api.Number) api.Number { return rounded(n*1e3) / 1e3 }

// inUnit rounds a value as its unit deserves.
func inUnit(value api.Number, unit string) api.Number {
	switch unit {
	case "fraction":
		return fraction(float64(value), 1)
	case "ticks/s", "cores":
		return thousandths(value)
	}
	return rounded(value)
}

func truth(is bool) float64 {
	if is {
		return 1
	}
	return 0
}
