package topology

import (
	"regexp"
	"strconv"
	"testing"
)

func FuzzGrid(f *testing.F) {
	for _, sides := range []string{"4x4x8", "2, 3", "5×1*2", "99999999999x2"} {
		f.Add(sides, true)
	}
	numbers := regexp.MustCompile(`\d+`)
	f.Fuzz(func(t *testing.T, sides string, wrap bool) {
		hosts := 1.0
		for _, number := range numbers.FindAllString(sides, -1) {
			side, _ := strconv.ParseFloat(number, 64) // too many digits give infinity
			hosts *= side
		}
		if hosts > 4096 && hosts <= MaxNodes {
			t.Skip("it is slow to build")
		}
		if n, err := parseGrid(sides, wrap); err == nil && float64(n.Hosts) != hosts {
			t.Errorf("got %d hosts, want %v", n.Hosts, hosts)
		}
	})
}
