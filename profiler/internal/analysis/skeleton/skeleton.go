// Package skeleton turns a trace into a short C program that behaves like the
// application, and predicts its run time.
//
// Each rank's calls are made regular (read.go to requests.go), folded into loops,
// and merged into one nest (merge.go). Loops that feed each other are shortened
// together (groups.go, scale.go), the result is played through for deadlock
// (check.go), and written out (source.go).
package skeleton

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"commlens/profiler/calls"
	"commlens/profiler/format"
	"commlens/profiler/internal/analysis/pattern"
	"commlens/profiler/internal/analysis/skeleton/loops"
	"commlens/profiler/internal/analysis/trace"
	"commlens/profiler/internal/traffic"
	"commlens/profiler/internal/units"
	"commlens/profiler/symbol"
	"commlens/profiler/work"
)

// Limits, past which Build refuses.
const (
	maxRecords  = 100_000_000 // of all ranks
	maxCells    = 200_000_000 // lines of the nest, times ranks
	maxFamilies = 1000        // MPICH allows about 2,000 communicators
)

// Skeleton is a run's loop nest, shortened by a scale.
type Skeleton struct {
	Run       string        `json:"run"`
	WorldSize int           `json:"world_size"`
	Interface string        `json:"interface"` // MPI or OpenSHMEM
	Topology  pattern.Shape `json:"topology"`
	Scale     float64       `json:"scale"`
	Largest   int           `json:"largest_scale"`
	// Recorded is the application's time, and Expected the skeleton's in the same setting.
	Recorded float64 `json:"recorded_s"`
	Expected float64 `json:"expected_s"`
	Calls    uint64  `json:"traced_calls"`
	// Classes counts the different sets of lines that ranks run.
	Classes int `json:"classes"`
	// WorkRate is the rounds of work in a microsecond. Unless Calibrated, it is this
	// machine's, for want of the recording machine's.
	WorkRate   float64  `json:"work_rate"`
	Calibrated bool     `json:"calibrated"`
	Changes    []Change `json:"changes"`
	Notes      []string `json:"notes"`
	Nest       []Item   `json:"nest"`

	program *program
}

// Build makes the skeleton of whole traces, for a scale of 1 or more. If their
// loops are too short for that, its error is a *ScaleError.
func Build(traces *trace.Traces, symbols *symbol.Resolver, scale float64) (*Skeleton, error) {
	if notes := traces.Coverage.Notes(); len(notes) > 0 {
		if bad := traces.Coverage.BadFiles; len(bad) > 0 {
			notes = append(notes, bad[0].Path+": "+bad[0].Reason)
		}
		return nil, errors.New("a skeleton needs every rank's whole trace. " + strings.Join(notes, " "))
	}
	s := &Skeleton{Run: traces.Coverage.Dir, WorldSize: len(traces.Ranks), Interface: "MPI", Scale: scale,
		Notes: []string{}}
	records := uint64(0)
	for _, rank := range traces.Ranks {
		s.Calls, records = s.Calls+rank.Calls, records+rank.Records()
	}
	if records > maxRecords {
		return nil, fmt.Errorf("the trace has %s records, and a skeleton can be made of at most %s; trace a shorter run", units.Count(records), units.Count(maxRecords))
	}
	speeds := s.calibrate(traces)

	// Guesses, at a regular order of peers and at signals, give way if they deadlock.
	var r *reader
	for _, guess := range []bool{true, false} {
		r = newReader(traces, symbols, s.WorkRate)
		changed, err := r.build(traces, speeds, guess)
		if err != nil {
			return nil, err
		}
		err = r.check(r.nest, true)
		if err == nil {
			break
		} else if !changed {
			return nil, fmt.Errorf("%w; the application may rely on threads, or on collectives that do not wait for all members", err)
		}
	}
	r.fitWork()
	var err error
	s.Largest, err = r.scale(scale)
	if err != nil {
		return nil, err
	}
	r.fitUneven(r.nest, 1)
	s.describe(r)
	return s, nil
}

// calibrate sets the rate of work, and returns each rank's speed against it. Ranks
// of a host get their median, or the noise of measuring would pass for imbalance.
func (s *Skeleton) calibrate(traces *trace.Traces) []float64 {
	const slowest, fastest = 1, 1e6
	hosts := map[string][]float64{}
	var all []float64
	for _, rank := range traces.Ranks {
		if h := rank.Header; h.WorkRate >= slowest && h.WorkRate <= fastest {
			hosts[h.Host], all = append(hosts[h.Host], h.WorkRate), append(all, h.WorkRate)
		}
	}
	median := func(rates []float64) float64 {
		slices.Sort(rates)
		return rates[len(rates)/2]
	}
	s.Calibrated = len(all) > 0
	if s.Calibrated {
		s.WorkRate = median(all)
	} else {
		s.WorkRate = work.Rate()
		s.Notes = append(s.Notes, "The trace holds no calibration, so the work was calibrated on this machine. If the run was recorded on another, record it again.")
	}
	speeds := slices.Repeat([]float64{1}, len(traces.Ranks))
	for i, rank := range traces.Ranks {
		if rates := hosts[rank.Header.Host]; rates != nil {
			speeds[i] = median(rates) / s.WorkRate
		}
	}
	return speeds
}

func newReader(traces *trace.Traces, symbols *symbol.Resolver, workRate float64) *reader {
	r := &reader{
		program: &program{ranks: len(traces.Ranks), workRate: workRate}, symbols: symbols,
		series: map[seriesKey]*series{}, flows: map[[2]int32]*traffic.Cell{}, changes: changes{},
	}
	r.shmem = slices.ContainsFunc(traces.Ranks[0].Definitions.Functions, func(f format.Function) bool {
		return f.Class == format.ClassLifecycle && calls.FamilyOf(f.Name) == calls.OpenSHMEM
	})
	r.addWorld()
	return r
}

// build makes the nest, and reports whether it rests on a guess.
func (r *reader) build(traces *trace.Traces, speeds []float64, guess bool) (changed bool, err error) {
	sequences := make([]sequence, r.ranks)
	for rank := range sequences {
		sequences[rank], err = r.read(traces.Ranks[rank], speeds[rank])
		if err != nil {
			return false, err
		}
	}
	if len(r.families) > maxFamilies {
		return false, fmt.Errorf("the run uses %d different sets of communicators, and a skeleton can hold at most %d",
			len(r.families), maxFamilies)
	}
	r.settleCollectives(sequences)
	changed = r.pairSignals(sequences, guess)
	r.balance(sequences)
	for _, seq := range sequences {
		r.separateLong(seq.steps)
		if guess {
			r.findWildcards(seq.steps)
			changed = r.regularisePeers(seq.steps) || changed
		}
	}
	r.retag(sequences)
	r.countTraffic(sequences)
	order := r.findShape()
	r.topology = r.shape
	r.followCalls(sequences)

	var ops numbering[op]
	nests := make([][]loops.Item, r.ranks)
	for rank := range sequences {
		steps := r.placeRequests(sequences[rank])
		symbols := make([]int32, len(steps))
		for i := range steps {
			symbols[i] = ops.of(steps[i].op)
			if int(symbols[i]) == len(r.routes) {
				r.routes = append(r.routes, r.route(int32(rank), steps[i].op))
			}
		}
		sequences[rank], nests[rank] = sequence{steps: steps}, loops.Find(symbols[:len(symbols)-1])
		nests[rank] = append(nests[rank], loops.Item{Symbol: symbols[len(symbols)-1]})
		// An op's channels depend on its rank.
		clear(ops.numbers)
	}
	r.program.calls, r.ops = r.calls.keys, ops.keys
	m := &merger{program: r.program}
	for _, rank := range order {
		if err := m.add(rank, nests[rank]); err != nil {
			return false, err
		}
	}
	for _, rank := range order {
		views, _ := project(r.nest, rank)
		(&measurer{rank, sequences[rank].steps}).walk(views, 0)
	}
	return changed, nil
}

func (r *reader) route(rank int32, o op) [2]int32 {
	route := [2]int32{absent, absent}
	if o.to != nobody && r.calls.keys[o.call].kind != kindTransfer {
		route[0] = r.channels.of(channel{o.context, rank, o.to, o.tag})
	}
	if o.from != nobody {
		route[1] = r.channels.of(channel{o.context, o.from, rank, o.fromTag})
	}
	return route
}

// findShape recognises the topology. It returns the ranks with the most peers
// first: inner ranks show the order of the calls that outer ones skip.
func (r *reader) findShape() (order []int) {
	var flows []traffic.Cell
	peers := make([]int, r.ranks)
	for _, key := range slices.SortedFunc(maps.Keys(r.flows),
		func(a, b [2]int32) int { return slices.Compare(a[:], b[:]) }) {
		flows = append(flows, *r.flows[key])
		peers[key[0]]++
	}
	r.shape, order = pattern.Find(r.ranks, flows), slices.Clone(r.contexts[0].members)
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(peers[b], peers[a]) })
	return order
}
