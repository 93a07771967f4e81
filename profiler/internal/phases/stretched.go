package phases

import (
	"cmp"
	"maps"
	"math"
	"slices"
)

// near is a factor of 1.6: the most by which a shared core or a changed clock
// rate is taken to alter a time.
const near = 0.47

// unstretchBySteps undoes what a busy machine does to times. A burst that took
// longer than the same code on the other ranks goes with theirs.
func (a *analysis) unstretchBySteps() {
	const weakly, firmly = 0.5, 0.6
	traits := a.traits()
	weak := make([]bool, len(traits))
	into := make([]int32, len(traits))
	for label := range traits {
		t := &traits[label]
		if into[label] = int32(label); t.size == 0 || t.agreement() >= weakly || 2*t.peers < t.size {
			continue
		}
		shorter, company := 0, 0 // the sizes of the shorter clusters at its sites, and its meetings with them
		for _, other := range slices.Sorted(maps.Keys(t.company)) {
			o := &traits[other]
			if !overlap(t.groups, o.groups, 0) {
				continue
			}
			if o.centre[0] < t.centre[0] {
				shorter, company = shorter+o.size, company+t.company[other]
			}
			if math.Abs(o.centre[0]-t.centre[0]) < near && 2*t.company[other] > t.peers-t.agreed && o.size > traits[into[label]].size {
				into[label] = other
			}
		}
		weak[label] = into[label] == int32(label) && 2*t.size < shorter && 2*company > t.peers-t.agreed
	}
	for i, label := range a.labels {
		if label == unlabelled {
			continue
		}
		for into[label] != label {
			label = into[label]
		}
		if a.labels[i] = label; weak[label] {
			a.labels[i], a.core[i] = unlabelled, false
		}
	}

	traits = a.traits()
	var tallies []tally
	for step := range a.steps.all() {
		tallies = slices.DeleteFunc(a.tally(step, tallies), func(t tally) bool { return t.label == unlabelled })
		if len(tallies) == 0 {
			continue
		}
		usual := slices.MaxFunc(tallies, func(x, y tally) int {
			return cmp.Or(cmp.Compare(x.count, y.count), cmp.Compare(traits[y.label].centre[0], traits[x.label].centre[0]))
		}).label
		t := &traits[usual]
		for _, i := range step {
			own := a.labels[i]
			if own == usual || !a.measured[i] || t.groups[a.group(i)] == 0 || a.points.At(i)[0] < t.centre[0] {
				continue
			}
			if own == unlabelled || t.agreement() >= firmly && traits[own].agreement() >= firmly {
				a.labels[i], a.core[i], a.stretched[i] = usual, false, true
			}
		}
	}
}

// unstretchByNeighbours gives a long burst the phase that nearly always comes
// between its neighbours, or else between its calls.
func (a *analysis) unstretchByNeighbours() {
	const nearlyAlways, anything = 0.9, -2
	// A longer delay is no work of the scheduler's.
	const longestDelayNs = 50e6
	type context struct{ group, before, after int32 }
	type outcome struct {
		context
		label int32
	}
	traits, labels := a.traits(), slices.Clone(a.labels)
	each := func(visit func(i int32, c context)) {
		for _, lane := range a.steps.lanes {
			for k, i := range lane {
				before, after := labels[lane[max(k-1, 0)]], labels[lane[min(k+1, len(lane)-1)]]
				for _, c := range [...]context{{a.group(i), before, after}, {a.group(i), before, anything}, {a.group(i), anything, after}, {a.group(i), anything, anything}} {
					if c.before != unlabelled && c.after != unlabelled {
						visit(i, c)
					}
				}
			}
		}
	}
	seen, outcomes, usual := map[context]int{}, map[outcome]int{}, map[context]int32{}
	each(func(i int32, c context) {
		if labels[i] != unlabelled {
			seen[c]++
			outcomes[outcome{c, labels[i]}]++
		}
	})
	for o, count := range outcomes {
		if float64(count) >= nearlyAlways*float64(seen[o.context]) {
			usual[o.context] = o.label
		}
	}
	each(func(i int32, c context) {
		if a.labels[i] != unlabelled || !a.measured[i] {
			return
		}
		if label, known := usual[c]; known {
			if t := &traits[label]; a.points.At(i)[0] > t.centre[0] && a.bursts[i].Ns < t.ns/float64(t.size)+longestDelayNs {
				a.labels[i], a.stretched[i] = label, true
			}
		}
	})
}
