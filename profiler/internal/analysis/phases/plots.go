package phases

import (
	"math"
	"slices"
)

func (a *analysis) scatter() Scatter {
	s := Scatter{Points: []Point{}}
	features := a.Method.Features
	var xs, ys []float64
	if len(features) > 1 {
		s.X, xs = a.axis(features[1])
	} else {
		s.X, xs = Axis{Name: "burst"}, make([]float64, len(a.bursts))
		unit := 1.0
		if a.source.hasMoments {
			s.X, unit = Axis{Name: "start", Unit: "s"}, 1e9
		}
		for i := range xs {
			xs[i] = float64(a.bursts[i].Begin) / unit
		}
	}
	s.Y, ys = a.axis(features[0])
	members, total := make([][]int32, len(a.Phases)+1), 0
	for i, id := range a.labels {
		if a.measured[i] {
			members[id], total = append(members[id], int32(i)), total+1
		}
	}
	for id, all := range members {
		count := len(all)
		if total > MaxPoints { // half are shared out equally, and half by size
			count = min(count, MaxPoints/2/len(members)+MaxPoints/2*count/total)
		}
		for k := range count {
			i := all[spread(k, count, len(all))]
			s.Points = append(s.Points, Point{xs[i], ys[i], id, int(a.bursts[i].Rank)})
		}
	}
	return s
}

func (a *analysis) axis(name string) (Axis, []float64) {
	values := slices.Clone(a.values(name))
	axis := Axis{Name: name, Log: name != ipc && !slices.Contains(values, 0) && !slices.Contains(a.options.Linear, name)}
	if name == duration || name == taskClock {
		axis.Unit = "s"
		for i := range values {
			values[i] /= 1e9
		}
	}
	return axis, values
}

func (a *analysis) timeline() Timeline {
	t := Timeline{Rows: []TimelineRow{}}
	if !a.source.hasMoments || len(a.bursts) == 0 {
		return t
	}
	begin, end := int64(math.MaxInt64), int64(math.MinInt64)
	lanes := map[int32][][]int32{}
	var ranks []int32
	for _, lane := range a.steps.lanes {
		rank := a.bursts[lane[0]].Rank
		ranks, lanes[rank] = append(ranks, rank), append(lanes[rank], lane)
		begin, end = min(begin, a.bursts[lane[0]].Begin), max(end, a.bursts[lane[len(lane)-1]].End)
	}
	slices.Sort(ranks)
	ranks = slices.Compact(ranks)
	t.Begin, t.End = float64(begin)/1e9, float64(end)/1e9
	bin := func(moment int64) float64 { return float64(moment-begin) / float64(max(end-begin, 1)) * MaxColumns }
	rows, ids := min(len(ranks), MaxRows), len(a.Phases)+1
	filled := make([]float64, MaxColumns*ids)
	for row := range rows {
		rank := ranks[row*len(ranks)/rows]
		clear(filled)
		for _, i := range slices.Concat(lanes[rank]...) {
			from, to := bin(a.bursts[i].Begin), bin(a.bursts[i].End)
			for column := int(from); float64(column) < min(to, MaxColumns); column++ {
				filled[column*ids+int(a.labels[i])] += min(to, float64(column+1)) - max(from, float64(column))
			}
		}
		phases := slices.Repeat([]int{Idle}, MaxColumns)
		for column := range phases {
			if times := filled[column*ids:][:ids]; slices.Max(times) > 0 {
				phases[column] = slices.Index(times, slices.Max(times))
			}
		}
		t.Rows = append(t.Rows, TimelineRow{int(rank), phases})
	}
	return t
}
