package server

import (
	"sort"

	"commlens/profiler/internal/fabric/history"
	"commlens/profiler/internal/fabric/server/api"
)

// steps cuts a span at round times, so that a live chart keeps its points.
type steps struct {
	history.Span
	length int64
	all    []history.Span
}

// roundLengths are in milliseconds.
var roundLengths = []int64{
	100, 200, 500, 1e3, 2e3, 5e3, 10e3, 20e3, 30e3, 60e3, 120e3, 300e3,
	600e3, 1200e3, 1800e3, 3600e3, 7200e3, 10800e3, 21600e3, 43200e3,
}

func newSteps(span history.Span, points int, shortest int64) *steps {
	const day = 86400e3
	minLength := max(shortest, (span.To-span.From-1)/int64(points)+1)
	s := &steps{Span: span, length: (minLength + day - 1) / day * day}
	if at := sort.Search(len(roundLengths),
		func(i int) bool { return roundLengths[i] >= minLength }); at < len(roundLengths) {
		s.length = roundLengths[at]
	}
	for from := span.From; from < span.To; from = s.all[len(s.all)-1].To {
		s.all = append(s.all, history.Span{From: from, To: min(span.To, (from/s.length+1)*s.length)})
	}
	// The two partial steps at the ends can be one too many.
	if len(s.all) > points {
		s.all[1].From, s.all = span.From, s.all[1:]
	}
	return s
}

// askedSteps ends no later than the measurements do.
func (q *query) askedSteps() (*steps, error) {
	span, err := q.window(history.Links, quarterHour)
	if err != nil {
		return nil, err
	}
	held, err := q.present(history.Links)
	if span.From < held.To {
		span.To = min(span.To, held.To)
	}
	return newSteps(span, q.points, q.Interval.Milliseconds()), err
}

// overlapping calls visit with each step that a span reaches, and their common part.
func (s *steps) overlapping(span history.Span, visit func(step int, part history.Span)) {
	start := sort.Search(len(s.all), func(i int) bool { return s.all[i].To > span.From })
	for i := start; i < len(s.all) && s.all[i].From < span.To; i++ {
		visit(i, s.all[i].Within(span))
	}
}

func (s *steps) series(q *query, lines ...api.Line) *api.Series {
	series := &api.Series{Interval: q.interval(s.Span), Lines: lines}
	for _, step := range s.all {
		series.From = append(series.From, seconds(step.From))
		series.To = append(series.To, seconds(step.To))
	}
	for _, line := range lines {
		for i, value := range line.Values {
			line.Values[i] = inUnit(value, line.Unit)
		}
	}
	return series
}

// mean gathers a rate from the frames that reach each step.
type mean struct {
	*steps
	period          int64
	amount, seconds []float64
}

func (s *steps) newMean(period int64) *mean {
	return &mean{s, period, make([]float64, len(s.all)), make([]float64, len(s.all))}
}

func (m *mean) add(frame history.Span, table *history.Table, column, slot int) {
	m.overlapping(frame, func(step int, part history.Span) {
		share := part.Seconds() / frame.Seconds()
		m.amount[step] += share * float64(table.At(column, slot))
		m.seconds[step] += share * float64(table.At(column+1, slot)) / 1e6
	})
}

// values has a gap where a step holds no more than the edge of a measurement.
func (m *mean) values(scale float64) api.Column {
	values := api.Gaps(len(m.all))
	for i, step := range m.all {
		if 2*m.seconds[i] >= min(step.Seconds(), seconds(m.period)) {
			values[i] = ratio(scale*m.amount[i], m.seconds[i])
		}
	}
	return values
}

// addCount counts something in the step in which its frame ends, or in the last.
func (s *steps) addCount(counts api.Column, frame history.Span, count api.Number) {
	s.overlapping(frame, func(step int, part history.Span) {
		if part.To == min(frame.To, s.To) {
			counts[step] = plus(counts[step], count)
		} else if count.Known() {
			counts[step] = plus(counts[step], 0)
		}
	})
}

func (s *steps) addHighest(highest api.Column, frame history.Span, value api.Number) {
	s.overlapping(frame, func(step int, _ history.Span) {
		if highestFirst(value, highest[step]) < 0 {
			highest[step] = value
		}
	})
}

func (q *query) eachFrame(s *steps, stream history.Stream, slots []int, visit func(history.Span, *history.Table)) error {
	frames, err := q.view.Cover(stream, s.Span, s.length)
	if err != nil {
		return err
	}
	return q.view.EachFrame(stream, frames, slots, visit)
}
