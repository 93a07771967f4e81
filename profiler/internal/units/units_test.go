package units

import (
	"math"
	"testing"
)

func TestRoundingCarriesIntoTheNextUnit(t *testing.T) {
	for _, c := range [][2]string{
		{Seconds(12e-9), "12 ns"}, {Seconds(0.99996), "1.00 s"}, {Seconds(9.999e-3), "10.0 ms"}, {Seconds(900), "15.0 min"},
		{Seconds(7 * 24 * 3600), "168 h"}, {Bytes(1023), "1023 B"}, {Bytes(1536), "1.50 KiB"}, {Bytes(1 << 20), "1 MiB"},
		{Bytes(1<<20 - 1), "1.00 MiB"}, {Bytes(math.MaxUint64), "16 EiB"}, {Count(999), "999"}, {Count(1234567), "1,234,567"},
		{Plural(1, "rank"), "1 rank"}, {Plural(1000, "rank"), "1,000 ranks"},
		{Percent(0.0001), "<0.1%"}, {Percent(0.25), "25.0%"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %s, want %s", c[0], c[1])
		}
	}
}
