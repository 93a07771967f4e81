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
	const weakly = 0.5
	traits := a.traits()
	weak := make([]bool, len(traits))
	into := make([]int32, len(traits))
	for label := range traits {
		t := &traits[label]
		into[label] = int32(label)
		if t.size == 0 || t.agreement() >= weakly || 2*t.peers < t.size {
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
			if math.Abs(o.centre[0]-t.centre[0]) < near && 2*t.company[other] > t.peers-t.agreed &&
				o.size > traits[into[label]].size {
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
		a.labels[i] = label
		if weak[label] {
			a.labels[i], a.core[i] = unlabelled, false
		}
	}
	a.followSteps()
}

// followSteps gives a long burst the usual label of its step.
func (a *analysis) followSteps() {
	const firmly = 0.6
	traits := a.traits()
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

// longestDelayNs bounds what is taken for the work of the scheduler.
const longestDelayNs = 50e6

// dissolveErratic deals with whole steps that are stretched. Their cluster comes at
// no regular interval. Beside another between the same calls it is small, and
// near, or not on all ranks, or as late as single bursts have been; or, on a busy
// machine, it is longer and broader. Its bursts become noise.
func (a *analysis) dissolveErratic() {
	const busy, broader, lopsided = 0.05, 1.5, 8
	traits := a.traits()
	var delays []float64 // of the bursts that are known to be stretched
	for i, stretched := range a.stretched {
		if stretched {
			delays = append(delays, a.bursts[i].Ns-traits[a.labels[i]].plainNs)
		}
	}
	slices.Sort(delays)
	familiar := func(delay float64) bool { // as a time slice soon is
		at, _ := slices.BinarySearch(delays, 0.85*delay)
		return at < len(delays) && delays[at] < 1.15*delay
	}
	erratic := make([]bool, len(traits))
	for label := range traits {
		t := &traits[label]
		disputed := t.disputed()
		disturbed := disputed || float64(len(delays)) >= busy*float64(len(a.bursts))
		erratic[label] = t.size > 0 && slices.ContainsFunc(traits, func(o trait) bool {
			if lopsided*o.size <= t.size {
				return false
			}
			delayed := o.centre[0] < t.centre[0] && t.plainNs < o.plainNs+longestDelayNs
			sliced := delayed && (disputed || lopsided/2*t.size < o.size) && familiar(t.plainNs-o.plainNs)
			slight := lopsided*t.size < o.size && (math.Abs(t.centre[0]-o.centre[0]) < near || delayed && disputed)
			broad := disturbed && delayed && t.spread[0] > broader*max(o.spread[0], a.resolution())
			return (slight || sliced || broad) && overlap(t.groups, o.groups, (min(t.size, o.size)-1)/2)
		}) && !a.recurs(int32(label), t)
	}
	for i, label := range a.labels {
		if label != unlabelled && erratic[label] {
			a.labels[i], a.core[i], a.stretched[i] = unlabelled, false, false
		}
	}
	if slices.Contains(erratic, true) {
		a.followSteps()
	}
}

// foretold is the least foresight of a cluster that comes regularly.
const foretold = 0.6

// foresight says how well, among the steps between a cluster's calls, its own
// foretell the next, and those at the best longer distance: from 0 for chance to 1.
func (a *analysis) foresight(label int32, t *trait) (next, later float64) {
	const window, farthest, fewest = 4096, 512, 3
	var own []bool
	count := 0
	for step := range a.steps.all() {
		if t.groups[a.group(step[0])] > 0 && (count > 0 || a.labels[step[0]] == label) && len(own) < window {
			own = append(own, a.labels[step[0]] == label)
			if own[len(own)-1] {
				count++
			}
		}
	}
	if count == len(own) { // one spell, or no share in the first rank
		return 1, 0
	}
	chance := float64(count) / float64(len(own))
	for distance := 1; distance <= min(len(own)/2, farthest); distance++ {
		tries, hits := 0, 0
		for k, is := range own[distance:] {
			if own[k] {
				tries++
				if is {
					hits++
				}
			}
		}
		if hits < fewest || 2*tries < count {
			continue
		}
		if gain := (float64(hits)/float64(tries) - chance) / (1 - chance); distance == 1 {
			next = gain
		} else {
			later = max(later, gain)
		}
	}
	return next, later
}

// recurs reports whether a cluster comes at an interval, or in long spells.
func (a *analysis) recurs(label int32, t *trait) bool {
	next, later := a.foresight(label, t)
	return max(next, later) >= foretold
}

// sameAtAnotherSpeed finds one computation that ran at two speeds, as it does when
// a core is shared for a spell. Phases that are as close must alternate regularly.
func (a *analysis) sameAtAnotherSpeed(traits []trait, large, small int32) bool {
	const fewSteps, clearly = 24, 0.03
	x, y, limit := &traits[large], &traits[small], math.Log(1.4)
	if x.steps+y.steps-y.shared[large] <= fewSteps { // one busy moment can touch half of them
		limit = math.Log(2.5)
	} else if y.disputed() {
		limit = near
	}
	if math.Abs(x.centre[0]-y.centre[0]) > limit || !overlap(x.groups, y.groups, y.size/2) {
		return false
	}
	next, later := a.foresight(small, y)
	return later < foretold || later < next+clearly
}

// unstretchByNeighbours gives a long burst the phase that nearly always comes
// between its neighbours, or else between its calls. So it does for one that is
// somewhat short, since most of the phase may be stretched.
func (a *analysis) unstretchByNeighbours() {
	const nearlyAlways, anything = 0.9, -2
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
				for _, c := range [...]context{{a.group(i), before, after}, {a.group(i), before, anything},
					{a.group(i), anything, after}, {a.group(i), anything, anything}} {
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
			if t := &traits[label]; a.points.At(i)[0] > t.centre[0]-2*near && a.bursts[i].Ns < t.plainNs+longestDelayNs {
				a.labels[i], a.stretched[i] = label, a.points.At(i)[0] > t.centre[0]
			}
		}
	})
}
