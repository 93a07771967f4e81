package server

import (
	"math"

	"commlens/profiler/internal/fabric/history"
	"commlens/profiler/internal/topology"
)

// stretch is a time in which a link was measured. Rolled-up frames can hide gaps,
// so weight is the measured part of the time that it was up.
type stretch struct {
	history.Span
	weight float64
	whole  bool // it holds no gap
}

// measuredTimes returns the frames in which a link was measured, each with the seconds
// for which it was as its weight. Finer frames take the place of one that holds a gap,
// while they last and so does the budget.
func (q *query) measuredTimes(frames []history.Frame, id int, budget *int) (all []stretch, err error) {
	var found []stretch
	next := 0
	err = q.view.EachFrame(history.Links, frames, []int{id}, func(span history.Span, table *history.Table) {
		// A port is not read at quite the same point of each sweep.
		if timeS := float64(table.At(history.BytesTime, id)) / 1e6; timeS > 0 {
			found = append(found, stretch{span, timeS, !frames[next].RolledUp || timeS > 0.95*span.Seconds()})
		}
		next++
	})
	for _, s := range found {
		var finer []history.Frame
		if err == nil && !s.whole && *budget > 0 {
			*budget--
			finer, err = q.view.Cover(history.Links, s.Span, (s.To-s.From)/2)
		}
		parts := []stretch{s}
		if len(finer) > 1 {
			parts, err = q.measuredTimes(finer, id, budget)
		}
		all = append(all, parts...)
	}
	return all, err
}

// stretches returns when a link was measured, so that jobs are credited for those
// times alone. For a link that never was, that is the whole span.
func (q *query) stretches(m *measured, id int) ([]stretch, error) {
	const maxStretches = 16
	times, err := q.measuredTimes(m.frames, id, new(maxStretches))
	if err != nil || len(times) == 0 {
		return []stretch{{m.Span, 1, true}}, err
	}
	all := times[:1]
	for _, s := range times[1:] {
		if last := &all[len(all)-1]; last.To == s.From && last.whole && s.whole || len(all) == maxStretches {
			last.To, last.weight = s.To, last.weight+s.weight
		} else {
			all = append(all, s)
		}
	}
	upS := make([]float64, len(all))
	_, err = q.eachStage(m.Span, func(stage history.Span, epoch *history.Epoch) error {
		for i := range all {
			if epoch.Link(id) != topology.None {
				upS[i] += max(0, all[i].Within(stage).Seconds())
			}
		}
		return nil
	})
	for i := range all {
		all[i].weight /= upS[i]
		if math.Abs(all[i].weight-1) < 0.02 || upS[i] == 0 {
			all[i].weight = 1
		}
	}
	return all, err
}
