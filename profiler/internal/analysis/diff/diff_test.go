package diff

import (
	"testing"

	"commlens/profiler/format"
	"commlens/profiler/internal/analysis/summary"
	"commlens/profiler/internal/runtest"
	"commlens/profiler/run"
	"commlens/profiler/symbol"
)

// send is a site whose every rank made count calls, in seconds.
type send struct {
	function string
	line     int
	count    uint64
	seconds  float64
}

func runOf(ranks int, elapsed float64, sends ...send) *summary.Summary {
	s := &summary.Summary{Coverage: run.Coverage{WorldSize: ranks}, Ranks: make([]summary.Rank, ranks), Totals: summary.Totals{Elapsed: elapsed}}
	for _, one := range sends {
		at := symbol.Location{Function: one.function, File: "a.c", Line: one.line, Module: "app"}
		if one.function == "" {
			at = symbol.Location{Module: "app", Address: uint64(one.line)}
		}
		s.Sites = append(s.Sites, summary.Site{Place: symbol.Place{Call: "MPI_Send", Site: &symbol.Site{Location: at}}, Counters: summary.Counters{
			Class: format.ClassPointToPoint, Count: one.count * uint64(ranks), Time: one.seconds * float64(ranks), Ranks: ranks}})
	}
	return s
}

func whole(*summary.Summary) Flaws { return Flaws{} }

func TestSitesMatchAcrossEdits(t *testing.T) {
	for name, c := range map[string]struct {
		before, after []send
		changes       map[int]float64 // by line
	}{
		"lines moved onto each other": {
			[]send{{"f", 10, 5, 1}, {"f", 20, 5, 2}}, []send{{"f", 20, 5, 1.5}, {"f", 30, 5, 6}}, map[int]float64{20: 0.5, 30: 4}},
		"one of two removed": {
			[]send{{"f", 10, 5, 1}, {"f", 20, 7, 2}}, []send{{"f", 11, 7, 5}}, map[int]float64{10: -1, 11: 3}},
		"the first binary is gone": {
			[]send{{"", 0x900, 5, 1}, {"", 0x400, 7, 2}}, []send{{"f", 10, 5, 3}, {"g", 20, 7, 3}}, map[int]float64{10: 2, 20: 1}},
		"another function is another site": {
			[]send{{"f", 10, 5, 1}}, []send{{"g", 12, 5, 3}}, map[int]float64{10: -1, 12: 3}},
	} {
		changes := map[int]float64{}
		for _, row := range Compare([]*summary.Summary{runOf(2, 10, c.before...), runOf(2, 12, c.after...)}, false, whole).Sites {
			changes[row.Line] = row.Change
		}
		runtest.Equal(t, name, changes, c.changes)
	}
}

func TestScaling(t *testing.T) {
	d := Compare([]*summary.Summary{
		runOf(8, 5, send{"grows", 1, 9, 2}, send{"shrinks", 2, 9, 0.5}, send{"small", 3, 9, 0.2}),
		runOf(2, 10, send{"grows", 1, 9, 0.25}, send{"shrinks", 2, 9, 2}, send{"small", 3, 9, 0.1}),
	}, false, whole)
	runtest.Equal(t, "speedup and efficiency", [2]float64{d.Runs[1].Speedup, d.Runs[1].Efficiency}, [2]float64{2, 0.5})
	var order []string
	for _, site := range d.Sites {
		order = append(order, site.Function)
		runtest.Equal(t, site.Function+" stops scaling", site.StopsScaling, site.Function == "grows")
	}
	runtest.Equal(t, "order", order, []string{"grows", "shrinks", "small"})
}

func TestWeakScaling(t *testing.T) {
	d := Compare([]*summary.Summary{runOf(8, 16), runOf(2, 12)}, true, whole)
	runtest.Equal(t, "speedup and efficiency", [2]float64{d.Runs[1].Speedup, d.Runs[1].Efficiency}, [2]float64{3, 0.75})
}

func TestAFunctionStopsScalingByItsSlowestRank(t *testing.T) {
	// Each run takes 10 s, with 100 samples a second.
	sampled := func(ranks int, total, slowest float64) *summary.Summary {
		s := runOf(ranks, 10)
		s.Sampling.Ranks = ranks
		s.Functions = []summary.Function{{Location: symbol.Location{Function: "f"},
			Sampled: summary.Sampled{Time: total, Samples: uint64(100 * total), MaxRankTime: slowest}}}
		return s
	}
	for name, c := range map[string]struct {
		small, large *summary.Summary
		weak, want   bool
	}{
		"shared out":               {sampled(2, 16, 8), sampled(8, 16, 2), false, false},
		"on one rank":              {sampled(2, 4, 4), sampled(8, 4, 4), false, true},
		"repeated on every rank":   {sampled(2, 8, 4), sampled(8, 32, 4), false, true},
		"serial but brief":         {sampled(2, 0.4, 0.4), sampled(8, 0.4, 0.4), false, false},
		"the same size":            {sampled(2, 4, 2), sampled(2, 8, 8), false, false},
		"weak, and constant":       {sampled(2, 8, 4), sampled(8, 32, 4), true, false},
		"weak, and on one rank":    {sampled(2, 2, 2), sampled(8, 8, 8), true, true},
		"the luckiest of many":     {sampled(2, 2, 1), sampled(65536, 65536, 1.55), true, false},
		"only in the larger run":   {sampled(2, 0, 0), sampled(8, 8, 1), false, true},
		"gone from the larger run": {sampled(2, 8, 4), sampled(8, 0, 0), false, false},
	} {
		if got := Compare([]*summary.Summary{c.small, c.large}, c.weak, whole).Functions[0].StopsScaling; got != c.want {
			t.Errorf("%s: stops scaling is %v", name, got)
		}
	}
}
