package cli

import "testing"

func TestNumbersOfPEsAsPeopleWriteThem(t *testing.T) {
	for text, want := range map[string]peCount{
		"1000000": 1e6, "1,000,000": 1e6, "1e6": 1e6, "2.5e3": 2500, "010": 10,
		"0": 0, "-4": 0, "1.5": 0, "1,5": 0, "NaN": 0, "1e99": 0, "many": 0, "": 0,
	} {
		var got peCount
		if err := got.Set(text); got != want || (err == nil) != (want > 0) {
			t.Errorf("%q: got %d and %v, want %d", text, got, err, want)
		}
	}
}
