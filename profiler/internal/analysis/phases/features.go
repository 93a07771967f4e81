package phases

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"commlens/profiler/internal/analysis/phases/cluster"
	"commlens/profiler/internal/units"
)

// ErrOption is the cause of an error that lies in the options.
var ErrOption = errors.New("wrong option")

type optionError struct{ error }

func (optionError) Is(target error) bool { return target == ErrOption }

// values returns a feature of every burst, with NaN where it was not measured,
// or nil if the source does not have it. Durations are in nanoseconds.
func (a *analysis) values(name string) []float64 {
	if at := slices.Index(a.source.counters, name); at >= 0 {
		return a.counts[at]
	}
	if name != duration || !a.source.hasDurations {
		return nil
	}
	values := make([]float64, len(a.bursts))
	for i := range values {
		values[i] = a.bursts[i].Ns
	}
	return values
}

// chooseFeatures prefers what a busy machine disturbs least.
func (a *analysis) chooseFeatures() []string {
	const maxMissing = 0.1
	var fallback []string
	for _, choice := range [][]string{{instructions, ipc}, {instructions}, {taskClock}, {cycles}, {duration}, {ipc}} {
		missing := 0
		for _, name := range choice {
			at := slices.Index(a.source.counters, name)
			if at < 0 && (name != duration || !a.source.hasDurations) {
				missing = -1
				break
			} else if at >= 0 {
				missing = max(missing, countNaN(a.counts[at]))
			}
		}
		if missing < 0 {
			continue
		}
		if float64(missing) <= maxMissing*float64(len(a.bursts)) {
			if fallback != nil {
				a.note("Too many bursts have no count of %s, so they are clustered by %s.",
					strings.Join(fallback, " or "), strings.Join(choice, " and "))
			}
			return choice
		} else if fallback == nil {
			fallback = choice
		}
	}
	return fallback
}

func countNaN(values []float64) (count int) {
	for _, value := range values {
		if math.IsNaN(value) {
			count++
		}
	}
	return count
}

// describe turns bursts into points. An axis is a logarithm, so that a distance
// is a relative difference, and a lone phase's jitter is not blown up into structure.
func (a *analysis) describe() error {
	m, o := &a.Method, a.options
	m.Features = o.Features
	if len(m.Features) == 0 {
		m.Features = a.chooseFeatures()
	}
	if len(o.Weights) > 0 && len(o.Weights) != len(m.Features) {
		return optionError{fmt.Errorf("--weights has %s, expected one for each of %s",
			units.Plural(len(o.Weights), "number"), strings.Join(m.Features, ", "))}
	}
	for _, name := range o.Linear {
		if !slices.Contains(m.Features, name) {
			return optionError{fmt.Errorf("--linear names %q, expected one of the features: %s", name,
				strings.Join(m.Features, ", "))}
		}
	}
	dims := len(m.Features)
	a.timed = dims == 1 && slices.Contains([]string{duration, taskClock, cycles}, m.Features[0])
	a.points = cluster.Points{Dims: dims, Coords: make([]float64, dims*len(a.bursts))}
	a.measured = slices.Repeat([]bool{true}, len(a.bursts))
	spans, unmeasured := make([]float64, dims), 0
	for d, name := range m.Features {
		known := slices.Clone(a.source.counters)
		if a.source.hasDurations {
			known = append(known, duration)
		}
		if !slices.Contains(known, name) {
			return optionError{fmt.Errorf("--features names %q, but these bursts have only %s", name,
				strings.Join(known, ", "))}
		}
		axis := normalise(a.values(name), name, slices.Contains(o.Linear, name))
		for i, x := range axis {
			if !math.IsNaN(x) {
				a.points.Coords[i*dims+d] = x
			} else if a.measured[i] {
				a.measured[i], unmeasured = false, unmeasured+1
			}
		}
		spans[d] = span(axis)
	}
	if unmeasured > 0 {
		a.note("Counted as noise, for want of a value of %s: %s.", strings.Join(m.Features, " or "),
			units.Plural(unmeasured, "burst"))
	}
	m.Weights = o.Weights
	if len(m.Weights) == 0 {
		const maxWeight = 3
		for _, span := range spans {
			m.Weights = append(m.Weights, math.Round(10*min(slices.Max(spans)/span, maxWeight))/10)
		}
	}
	for i := range a.points.Coords {
		a.points.Coords[i] *= m.Weights[i%dims]
	}
	return nil
}

func normalise(values []float64, name string, linear bool) []float64 {
	const leastIPC = 0.001
	axis := make([]float64, len(values))
	low, high := math.Inf(1), math.Inf(-1)
	for _, value := range values {
		if !math.IsNaN(value) {
			low, high = min(low, value), max(high, value)
		}
	}
	for i, value := range values {
		switch {
		case linear:
			axis[i] = (value - low) / max(high-low, math.SmallestNonzeroFloat64)
		case name == ipc:
			axis[i] = math.Log(max(value, leastIPC))
		case low == 0:
			axis[i] = math.Log1p(value)
		default:
			axis[i] = math.Log(value)
		}
	}
	return axis
}

// span returns the width of an axis without its outliers, and at least a factor of 2.
func span(axis []float64) float64 {
	const samples = 4096
	var sample []float64
	for k := range min(len(axis), samples) {
		if x := axis[spread(k, min(len(axis), samples), len(axis))]; !math.IsNaN(x) {
			sample = append(sample, x)
		}
	}
	slices.Sort(sample)
	return max(quantile(sample, 0.99)-quantile(sample, 0.01), math.Ln2)
}

// spread returns the kth of count indices below size: one from each equal stretch,
// at a place that falls in step with no period.
func spread(k, count, size int) int {
	begin, end := k*size/count, (k+1)*size/count
	_, place := math.Modf(float64(k) * math.Phi)
	return begin + int(place*float64(end-begin))
}

// quantile interpolates in sorted values. It is 0 if there are none.
func quantile(sorted []float64, share float64) float64 {
	if len(sorted) == 0 {
		return 0
	}
	whole, part := math.Modf(share * float64(len(sorted)-1))
	low := sorted[int(whole)]
	return low + part*(sorted[min(int(whole)+1, len(sorted)-1)]-low)
}
