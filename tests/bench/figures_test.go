package main

import "testing"

// The ranks are those of the tables of the sign test.
func TestMedianWithInterval(t *testing.T) {
	for n, want := range map[int]string{
		5: "3.00 (too few launches)", 6: "3.50 (1.00 to 6.00)", 12: "6.50 (3.00 to 10.00)",
		20: "10.50 (6.00 to 15.00)", 100: "50.50 (40.00 to 61.00)",
	} {
		values := make([]float64, n)
		for i := range values {
			values[i] = float64(n - i)
		}
		if got := medianWithInterval(values); got != want {
			t.Errorf("1 to %d: got %s, want %s", n, got, want)
		}
	}
}

func TestARunThatStoppedEarlyGivesNoFigure(t *testing.T) {
	for rest, whole := range map[string]bool{
		`"ranks": [{"end": "finalize"}], "gaps": [{"kind": "region_not_open"}]`:               true,
		`"ranks": [{"end": "snapshot"}]`:                                                      false,
		`"ranks": [{"end": "finalize"}], "gaps": [{"kind": "trace_limit"}]`:                   false,
		`"ranks": [{"end": "finalize"}], "gaps": [{"kind": "interception", "partial": true}]`: false,
	} {
		if err := checkWhole([]byte(`{"calls": [{"name": "MPI_Send"}], `+rest+`}`), "MPI_Send"); (err == nil) != whole {
			t.Errorf("%s: got %v", rest, err)
		}
	}
}
