package phases

import (
	"cmp"
	"math"
	"slices"
)

// trait is what refinement knows of one cluster.
type trait struct {
	size, steps int
	ns          float64
	plainNs     float64 // the mean duration of those that were not stretched
	// centre and spread are the mean and deviation of its bursts that were not stretched.
	centre, spread []float64
	groups, ranks  map[int32]int // its bursts in each; ranks leaves out the stretched
	// Of the other ranks' bursts in its bursts' steps, agreed have its label, and
	// company counts those with each other label.
	agreed, peers int
	company       map[int32]int
	shared        map[int32]int // the steps that it shares with each other label
}

func (t *trait) agreement() float64 { return float64(t.agreed) / float64(max(t.peers, 1)) }

// disputed reports whether the other ranks often run something else in its steps.
func (t *trait) disputed() bool { return t.peers > 0 && t.agreement() < 0.8 }

func (a *analysis) traits() []trait {
	traits, dims := make([]trait, len(a.clusters)), a.points.Dims
	plain := make([]float64, len(traits))
	for i, label := range a.labels {
		if label == unlabelled {
			continue
		}
		t, point := &traits[label], a.points.At(int32(i))
		if t.size == 0 {
			*t = trait{
				centre: make([]float64, dims), spread: make([]float64, dims),
				groups: map[int32]int{}, ranks: map[int32]int{}, company: map[int32]int{}, shared: map[int32]int{},
			}
		}
		t.size, t.ns = t.size+1, t.ns+a.bursts[i].Ns
		t.groups[a.group(int32(i))]++
		if a.stretched[i] {
			continue
		}
		t.ranks[a.bursts[i].Rank]++
		plain[label]++
		t.plainNs += (a.bursts[i].Ns - t.plainNs) / plain[label]
		for d, x := range point {
			step := x - t.centre[d]
			t.centre[d] += step / plain[label]
			t.spread[d] += step * (x - t.centre[d])
		}
	}
	for label := range traits {
		for d, squares := range traits[label].spread {
			traits[label].spread[d] = math.Sqrt(squares / max(plain[label], 1))
		}
	}
	var tallies []tally
	for step := range a.steps.all() {
		tallies = slices.DeleteFunc(a.tally(step, tallies), func(t tally) bool { return t.label == unlabelled })
		for _, own := range tallies {
			t := &traits[own.label]
			t.steps, t.agreed, t.peers = t.steps+1, t.agreed+own.count*(own.count-1), t.peers+own.count*(own.count-1)
			for _, other := range tallies {
				if other.label != own.label && a.source.hasMoments {
					t.peers += own.count * other.count
					t.company[other.label] += own.count * other.count
					t.shared[other.label]++
				}
			}
		}
	}
	return traits
}

// refine joins the clusters that are one phase, and drops those that are none.
func (a *analysis) refine() {
	if a.Method.BySite {
		a.merge(a.sameWork)
		a.adopt()
	}
	if a.source.hasMoments {
		a.merge(a.sameStep)
	}
	disturbable := a.source.hasMoments && a.timed
	if disturbable {
		a.unstretchBySteps()
		a.merge(a.sameAtAnotherSpeed)
		a.dissolveErratic()
		a.merge(a.sameStep)
	}
	a.dropMinor()
	if disturbable {
		a.unstretchByNeighbours()
	}
}

// merge joins each cluster to the first larger one that goes with it, or with
// one that has been joined to that.
func (a *analysis) merge(together func(traits []trait, large, small int32) bool) {
	const maxCompared = 1000
	traits := a.traits()
	var order []int32
	into := make([]int32, len(traits))
	for label := range int32(len(traits)) {
		into[label] = label
		if traits[label].size > 0 {
			order = append(order, label)
		}
	}
	slices.SortStableFunc(order, func(x, y int32) int { return cmp.Compare(traits[y].size, traits[x].size) })
	for at, small := range order {
		for _, large := range order[:min(at, maxCompared)] {
			if together(traits, large, small) {
				into[small] = into[large]
				break
			}
		}
	}
	for i, label := range a.labels {
		if label != unlabelled {
			a.labels[i] = into[label]
		}
	}
}

// touches reports whether a cluster has bursts that begin or end where a group's do.
func (a *analysis) touches(t *trait, group int32) bool {
	own := a.source.bounds[group]
	for other := range t.groups {
		if b := a.source.bounds[other]; b.after == own.after || b.before == own.before {
			return true
		}
	}
	return false
}

func (a *analysis) adjacent(x, y *trait) bool {
	for group := range y.groups {
		if a.touches(x, group) {
			return true
		}
	}
	return false
}

// alike reports whether a point is within a cluster's spread of its centre.
func (a *analysis) alike(t *trait, point []float64, deviations float64) bool {
	for d, x := range point {
		if math.Abs(x-t.centre[d]) > max(deviations*t.spread[d], 2*a.resolution()) {
			return false
		}
	}
	return true
}

// sameWork finds one computation that is entered or left through different calls.
func (a *analysis) sameWork(traits []trait, large, small int32) bool {
	x, y := &traits[large], &traits[small]
	return a.alike(x, y.centre, 1.5) && a.alike(y, x.centre, 3) && !overlap(x.groups, y.groups, 0) && a.adjacent(x, y)
}

// adopt does the same for single bursts, such as a loop's first.
func (a *analysis) adopt() {
	traits := a.traits()
	touched := map[int32][]int32{}
	for i := range int32(len(a.labels)) {
		if a.labels[i] != unlabelled || !a.measured[i] {
			continue
		}
		group := a.group(i)
		labels, known := touched[group]
		for label := 0; !known && label < len(traits); label++ {
			if a.touches(&traits[label], group) {
				labels = append(labels, int32(label))
			}
		}
		touched[group] = labels
		for _, label := range labels {
			if a.alike(&traits[label], a.points.At(i), 2) &&
				(a.labels[i] == unlabelled || traits[label].size > traits[a.labels[i]].size) {
				a.labels[i] = label
			}
		}
	}
}

// overlap reports whether two counts have more than some in common.
func overlap(x, y map[int32]int, some int) bool {
	common := 0
	for key, count := range y {
		common += min(count, x[key])
	}
	return common > some
}

// sameStep finds one computation that takes some ranks longer than others, or
// that they bound with other calls.
func (a *analysis) sameStep(traits []trait, large, small int32) bool {
	const ofFewer, ofMore = 0.6, 0.45 // of their steps; a busy machine spoils the rest
	x, y := &traits[large], &traits[small]
	shared := float64(y.shared[large])
	return shared >= ofFewer*float64(min(x.steps, y.steps)) && shared >= ofMore*float64(max(x.steps, y.steps)) &&
		!overlap(x.ranks, y.ranks, y.size/4) &&
		(a.adjacent(x, y) || !a.Method.BySite || a.alike(x, y.centre, 3))
}

// dropMinor turns the clusters that do not matter into noise.
func (a *analysis) dropMinor() {
	const (
		timeShare, burstShare = 0.005, 0.01
		briefNs               = 50e3
		// What comes in fewer steps than this must take onceShare of the time.
		repeated, onceShare = 3, 0.1
	)
	traits := a.traits()
	matters := make([]bool, len(traits))
	for label := range traits {
		t := &traits[label]
		share, mean := a.share(t.size, t.ns/1e9), t.ns/float64(max(t.size, 1))
		switch {
		case a.options.MinShare != nil:
			matters[label] = share >= *a.options.MinShare
		case t.steps >= repeated:
			matters[label] = share >= timeShare ||
				float64(t.size) >= burstShare*float64(len(a.bursts)) && (!a.timed || mean >= briefNs)
		case share >= onceShare: // unless it is a stall in a short run
			matters[label] = !a.timed || mean > longestDelayNs ||
				!slices.ContainsFunc(traits, func(o trait) bool { return o.steps >= repeated && a.adjacent(&o, t) })
		}
	}
	for i, label := range a.labels {
		if label != unlabelled && !matters[label] {
			a.labels[i], a.core[i], a.stretched[i] = unlabelled, false, false
		}
	}
}

// share returns some bursts' part of the time, or of the bursts if none take any.
func (a *analysis) share(bursts int, seconds float64) float64 {
	if a.Time == 0 {
		return float64(bursts) / float64(a.Bursts)
	}
	return seconds / a.Time
}
