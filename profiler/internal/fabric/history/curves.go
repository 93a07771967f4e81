package history

import (
	"slices"
	"sort"

	"commlens/profiler/internal/fabric/attribution"
)

// Curve is a rank's totals over time: zero at its start, straight between two
// samples, and level after the last.
type Curve struct {
	Rank, PID   int
	Node        string
	State       State
	Start, Last int64
	points      []point // the first is the start
}

// point is a sample, which is unpacked when it is first needed.
type point struct {
	at             int64
	afterGap       bool
	totals, detail []byte
	unpacked       *attribution.Totals
}

// Selection says which of a job's ranks to read, and how much of each.
type Selection struct {
	Node string // "" for all
	Rank *int   // nil for all
	// Grain is how far apart the samples inside the span may be. With AnyGrain, a
	// curve is good only for the span as a whole.
	Grain  int64
	Detail bool
}

// The samples on either side of each end of a span; and with them, those inside.
const (
	atEnds = `s.at IN ((SELECT max(at) FROM samples WHERE rank = r.id AND at <= ?2),
		(SELECT min(at) FROM samples WHERE rank = r.id AND at > ?2),
		(SELECT max(at) FROM samples WHERE rank = r.id AND at < ?3),
		(SELECT min(at) FROM samples WHERE rank = r.id AND at >= ?3))`
	throughout = `s.at BETWEEN coalesce((SELECT max(at) FROM samples WHERE rank = r.id AND at <= ?2), ?2)
		AND coalesce((SELECT min(at) FROM samples WHERE rank = r.id AND at >= ?3), ?3) AND (s.tier >= ?7 OR +` +
		atEnds + ")"
)

// Curves calls visit with each of a job's chosen ranks, in order.
func (v *View) Curves(job *Job, span Span, chosen Selection, visit func(*Curve) error) error {
	first, last := 0, job.WorldSize
	if chosen.Rank != nil {
		first, last = *chosen.Rank, *chosen.Rank
	}
	arguments := []any{job.id, span.From, span.To, first, last, chosen.Node}
	samples := atEnds
	detail := "NULL"
	if chosen.Grain != AnyGrain {
		tier := 0
		for tier+1 < len(tiers) && tiers[tier+1].width <= chosen.Grain {
			tier++
		}
		arguments, samples = append(arguments, tier), throughout
	}
	if chosen.Detail {
		detail = "s.detail"
	}
	var row Curve
	var p point
	var curve *Curve
	finish := func() error {
		if curve == nil {
			return nil
		}
		slices.SortFunc(curve.points, func(a, b point) int { return int(a.at - b.at) })
		return visit(curve)
	}
	err := v.each(`SELECT r.rank, r.pid, r.node, r.state, r.start, r.last, s.at, s.after_gap, s.totals, `+
		detail+` FROM ranks r CROSS JOIN samples s
		WHERE r.job = ?1 AND r.rank BETWEEN ?4 AND ?5 AND ?6 IN ('', r.node) AND s.rank = r.id AND `+
		samples+" ORDER BY r.rank", arguments,
		[]any{
			&row.Rank, &row.PID, &row.Node, &row.State, &row.Start, &row.Last, &p.at, &p.afterGap, &p.totals, &p.detail,
		}, func() error {
			if curve == nil || curve.Rank != row.Rank {
				if err := finish(); err != nil {
					return err
				}
				curve = new(row)
				curve.points = []point{{at: row.Start, unpacked: new(attribution.Totals)}}
			}
			curve.points = append(curve.points, p)
			return nil
		})
	if err != nil {
		return err
	}
	return finish()
}

// after returns the index of the first point at or after a moment.
func (c *Curve) after(moment int64) int {
	return sort.Search(len(c.points), func(i int) bool { return c.points[i].at >= moment })
}

// weights returns by how much to multiply which points, to get the growth in a span.
func (c *Curve) weights(span Span) (points []int, weights []float64) {
	add := func(i int, weight float64) {
		if last := slices.Index(points, i); last >= 0 {
			weights[last] += weight
		} else if i > 0 && weight != 0 {
			points, weights = append(points, i), append(weights, weight)
		}
	}
	for i, moment := range [...]int64{span.To, span.From} {
		sign := float64(1 - 2*i)
		next := c.after(moment)
		switch {
		case next == len(c.points):
			add(next-1, sign)
		case next > 0:
			from, to := c.points[next-1].at, c.points[next].at
			share := float64(moment-from) / float64(to-from)
			add(next, sign*share)
			add(next-1, sign*(1-share))
		}
	}
	return points, weights
}

func (p *point) unpack() (*attribution.Totals, error) {
	if p.unpacked == nil {
		totals := new(attribution.Totals)
		if err := unpack(p.totals, totals); err != nil {
			return nil, err
		}
		p.unpacked = totals
	}
	return p.unpacked, nil
}

// closing returns the index of the sample that tells of a span's end, or 0.
func (c *Curve) closing(span Span) int {
	if span.Within(Span{c.Start, c.Last}).Empty() && (c.State != Running || span.To <= c.Start) {
		return 0
	}
	return min(c.after(span.To), len(c.points)-1)
}

// Totals returns what the rank did in a span.
func (c *Curve) Totals(span Span) (*attribution.Totals, error) {
	sum := new(attribution.Totals)
	points, weights := c.weights(span)
	for i, index := range points {
		if weights[i] == 0 {
			continue
		}
		totals, err := c.points[index].unpack()
		if err != nil {
			return nil, err
		}
		sum.Add(totals, weights[i])
	}
	closing, err := c.points[c.closing(span)].unpack()
	if err != nil {
		return nil, err
	}
	sum.Resident = closing.Resident
	return sum, nil
}

// Detail returns the rank's calls, sizes and variables in a span.
func (c *Curve) Detail(span Span) (*attribution.Detail, error) {
	sum, growth := new(attribution.Detail), map[string]float64{}
	points, weights := c.weights(span)
	closing := c.closing(span)
	if closing > 0 && !slices.Contains(points, closing) {
		points, weights = append(points, closing), append(weights, 0)
	}
	for i, index := range points {
		var detail attribution.Detail
		if err := unpack(c.points[index].detail, &detail); err != nil {
			return nil, err
		}
		sum.Add(&detail, weights[i])
		for _, variable := range detail.Variables {
			growth[variable.Name] += weights[i] * variable.Value
		}
		if index == closing {
			sum.Variables = detail.Variables
		}
	}
	for i := range sum.Variables {
		if variable := &sum.Variables[i]; variable.Cumulative() {
			variable.Value = max(0, growth[variable.Name])
		}
	}
	return sum, nil
}

// Resolution returns the longest time between two samples that an end of a span splits.
func (c *Curve) Resolution(span Span) (longest int64) {
	for _, moment := range [...]int64{span.From, span.To} {
		if next := c.after(moment); next > 0 && next < len(c.points) && c.points[next].at != moment {
			longest = max(longest, c.points[next].at-c.points[next-1].at)
		}
	}
	return longest
}

// Pending reports whether the rank has yet to report on the end of a span.
func (c *Curve) Pending(span Span) bool { return c.State == Running && c.Last < span.To }

// Missing reports whether the rank has not reported on the end of a span although
// it may have run: it is yet to, or it fell silent while its job went on.
func (c *Curve) Missing(job *Job, span Span) bool {
	return c.Pending(span) ||
		c.State == Lost && c.Last < span.To && (job.State == Running || max(c.Last, span.From) < job.Last)
}

// InGap reports whether an end of a span lies in a time for which the rank's
// profiles were missed, so that its totals there are only a mean.
func (c *Curve) InGap(span Span) bool {
	for _, moment := range [...]int64{span.From, span.To} {
		next := c.after(moment)
		if next > 0 && next < len(c.points) && c.points[next].at != moment && c.points[next].afterGap {
			return true
		}
	}
	return false
}
