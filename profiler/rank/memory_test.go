package rank

import "testing"

func TestHeapSizesAreReadAsTheStandardSpellsThem(t *testing.T) {
	for text, want := range map[string]uint64{
		"4096": 4096, "20m": 20 << 20, "1.5G": 3 << 29, ".5k": 512, "20kk": 20 << 10, " 1T ": 1 << 40, "": 0, "big": 0, "5x": 0, "-1M": 0,
	} {
		if got := parseHeapSize(text); got != want {
			t.Errorf("%q: got %d, want %d", text, got, want)
		}
	}
}
