package phases

import (
	"cmp"
	"slices"
)

// sequence finds the order in which the main phases repeat.
func (a *analysis) sequence() Sequence {
	// Lesser phases come and go as their bursts cross the least duration.
	const leastShare, brief = 0.02, 100e-6
	var phases []int32
	var moments []int64
	var tallies []tally
	for step := range a.steps.main {
		tallies = slices.DeleteFunc(a.tally(a.steps.at(step), tallies), func(t tally) bool {
			if t.label == Noise {
				return true
			}
			p := &a.Phases[t.label-1]
			return p.Share < leastShare && p.Duration.Median < brief && a.source.hasDurations
		})
		if len(tallies) > 0 {
			phases = append(phases, slices.MaxFunc(tallies, func(x, y tally) int { return cmp.Compare(x.count, y.count) }).label)
			moments = append(moments, a.bursts[a.steps.at(step)[0]].Begin)
		}
	}
	s := Sequence{Pattern: []Repeat{}}
	if s.Period = period(phases); s.Period == 0 {
		return s
	}
	// The pattern is taken from the longest stretch that repeats exactly.
	var same, run, longest, start int
	var periods []float64
	for i := range len(phases) - s.Period {
		if phases[i] != phases[i+s.Period] {
			run = 0
			continue
		}
		if same, run = same+1, run+1; run > longest {
			longest, start = run, i+1-run
		}
		periods = append(periods, float64(moments[i+s.Period]-moments[i])/1e9)
	}
	if ahead := (s.Period - start%s.Period) % s.Period; ahead <= longest {
		start += ahead // begin as the program does
	}
	for _, phase := range phases[start : start+s.Period] {
		if last := len(s.Pattern) - 1; last >= 0 && s.Pattern[last].Phase == int(phase) {
			s.Pattern[last].Count++
		} else {
			s.Pattern = append(s.Pattern, Repeat{int(phase), 1})
		}
	}
	s.Repetitions, s.Regularity = (len(phases)+s.Period/2)/s.Period, float64(same)/float64(len(phases)-s.Period)
	if slices.Sort(periods); a.source.hasMoments {
		s.PeriodTime = quantile(periods, 0.5)
	}
	return s
}

// period returns the least shift that maps a sequence onto itself about as well
// as any does, or 0 if none does it well.
func period(sequence []int32) int {
	const window, longest, worst = 1 << 14, 1 << 12, 0.25
	sequence = sequence[max(len(sequence)-window, 0)/2:]
	sequence = sequence[:min(len(sequence), window)]
	var misses []float64 // by shift, from 1
	best := 1.0
	good := func(miss float64) bool { return miss <= min(2*best+0.005, worst) }
	for shift := 1; shift <= min(len(sequence)/2, longest) && best > 0; shift++ {
		pairs, missed := len(sequence)-shift, 0
		for i := 0; i < pairs && missed <= pairs/4; i++ {
			if sequence[i] != sequence[i+shift] {
				missed++
			}
		}
		misses = append(misses, float64(missed)/float64(pairs))
		best = min(best, misses[shift-1])
	}
	return slices.IndexFunc(misses, good) + 1
}
