// Package diff says what changed between runs: before and after a change, or at
// several numbers of ranks.
package diff

import (
	"cmp"
	"math"
	"slices"

	"commlens/profiler/internal/analysis/summary"
	"commlens/profiler/internal/units"
	"commlens/profiler/symbol"
)

// Diff compares runs. Every list of values has one entry for each of Runs. Rows
// are ordered by how much their time changed from the first run to the last.
type Diff struct {
	Runs []Run `json:"runs"`
	// Change is that of the elapsed time, as a share of the first run's.
	Change float64 `json:"change"`
	// Scaling is set if the runs differ in size. They are then in order of size.
	Scaling bool `json:"scaling"`
	// Weak is set if the problem is taken to grow with the ranks, and otherwise it is fixed.
	Weak    bool  `json:"weak"`
	Calls   []Row `json:"calls"`
	Sites   []Row `json:"sites"`
	Regions []Row `json:"regions"`
	// Functions is the sampled computation. Its counts are samples.
	Functions []Row `json:"functions"`
}

// Run is one run's time budget. Times are means over its ranks.
type Run struct {
	Dir     string  `json:"run"`
	Ranks   int     `json:"ranks"`
	Elapsed float64 `json:"elapsed_s"`
	Compute float64 `json:"compute_s"`
	Comm    float64 `json:"comm_s"`
	// Speedup is against the first run, and Efficiency is that per added rank. In weak
	// scaling, it is the work done in a second that speeds up.
	Speedup    float64 `json:"speedup"`
	Efficiency float64 `json:"scaling_efficiency"`
	Flaws
}

// Flaws are what makes a run's time unfit for comparison.
type Flaws struct {
	Partial bool `json:"partial"`
	// SharedCPUs is the most that a CPU for each rank and thread would save, as a share of the elapsed time.
	SharedCPUs float64 `json:"lost_to_shared_cpus"`
}

// Row is a call, a site, a region or a function. A site's Location is its latest.
type Row struct {
	Name string `json:"name"`
	symbol.Location
	Values []Value `json:"values"`
	Change float64 `json:"change_s"`
	// StopsScaling marks a site whose time per rank grows with the ranks, to a
	// twentieth of the largest run or more; and a function that falls well short of the ideal.
	StopsScaling bool `json:"stops_scaling"`
}

// Value is a row in one run: its mean time per rank, and its totals over ranks.
type Value struct {
	Time  float64 `json:"time_s"`
	Count uint64  `json:"count"`
	Bytes uint64  `json:"bytes"` // sent and received
	// MaxRankTime is a function's time on the rank that spent most in it.
	MaxRankTime float64 `json:"max_rank_time_s,omitempty"`
}

// Compare takes two runs or more, and a way to find their flaws. If weak is set, each
// rank has the same work in all of them.
func Compare(runs []*summary.Summary, weak bool, flaws func(*summary.Summary) Flaws) *Diff {
	d := &Diff{
		Weak:    weak,
		Scaling: slices.ContainsFunc(runs, func(s *summary.Summary) bool { return s.WorldSize != runs[0].WorldSize }),
	}
	if d.Scaling {
		runs = slices.SortedStableFunc(slices.Values(runs),
			func(a, b *summary.Summary) int { return cmp.Compare(a.WorldSize, b.WorldSize) })
	}
	calls, regions, sites := newTable(len(runs)), newTable(len(runs)), newSiteTable(len(runs))
	for i, s := range runs {
		ranks, speedup := float64(len(s.Ranks)), units.Share(runs[0].Totals.Elapsed, s.Totals.Elapsed)
		growth := float64(s.WorldSize) / float64(runs[0].WorldSize)
		if weak {
			speedup *= growth
		}
		d.Runs = append(d.Runs, Run{
			Dir: s.Dir, Ranks: s.WorldSize, Elapsed: s.Totals.Elapsed, Flaws: flaws(s),
			Compute: (s.Totals.Wall - s.Totals.Comm) / ranks, Comm: s.Totals.Comm / ranks,
			Speedup: speedup, Efficiency: speedup / growth,
		})
		for _, call := range s.Calls {
			if call.Class.Communicates() {
				calls.row(call.Name).Values[i] = valueOf(call.Counters, ranks)
			}
		}
		for _, region := range s.Regions {
			regions.row(region.Path).Values[i] = Value{
				Time: region.Time / ranks, Count: region.Count, Bytes: region.BytesSent + region.BytesReceived,
			}
		}
		sites.add(i, s)
	}
	first, last := d.Runs[0], d.Runs[len(runs)-1]
	d.Change = units.Share(last.Elapsed-first.Elapsed, first.Elapsed)
	d.Calls, d.Regions, d.Sites = sorted(calls.rows), sorted(regions.rows), sorted(sites.rows)
	d.Functions = compareFunctions(runs)
	for i := range d.Functions {
		d.Functions[i].StopsScaling = d.Scaling && d.stopsScaling(d.Functions[i])
	}
	for i := range d.Sites {
		site := &d.Sites[i]
		site.StopsScaling = d.Scaling && site.Change > 0 && site.Values[len(runs)-1].Time >= last.Elapsed/20
	}
	return d
}

func valueOf(c summary.Counters, ranks float64) Value {
	return Value{Time: c.Time / ranks, Count: c.Count, Bytes: c.BytesSent + c.BytesReceived}
}

type table struct {
	runs   int
	rows   []*Row
	byName map[string]*Row
}

func newTable(runs int) *table { return &table{runs: runs, byName: map[string]*Row{}} }

func (t *table) row(name string) *Row {
	if t.byName[name] == nil {
		t.byName[name] = &Row{Name: name, Values: make([]Value, t.runs)}
		t.rows = append(t.rows, t.byName[name])
	}
	return t.byName[name]
}

func sorted(rows []*Row) []Row {
	out := []Row{}
	for _, row := range rows {
		row.Change = row.Values[len(row.Values)-1].Time - row.Values[0].Time
		out = append(out, *row)
	}
	slices.SortStableFunc(out, func(a, b Row) int { return cmp.Compare(math.Abs(b.Change), math.Abs(a.Change)) })
	return out
}
