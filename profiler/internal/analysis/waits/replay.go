package waits

import "commlens/profiler/internal/analysis/trace"

// The replays, which all run within the one pass that finds the waits.
const (
	idealNetwork = iota
	fastNetwork
	evenBursts // each kind of burst takes equally long on all threads that run it
	evenRanks  // and then every rank computes equally long
	replays
)

// networkCost is what becomes of a call's time once its partners have arrived.
var networkCost = clocks{idealNetwork: 0, fastNetwork: 0.5, evenBursts: 1, evenRanks: 1}

// clocks holds a moment in each replay, in nanoseconds since the run began.
type clocks [replays]float64

func (c *clocks) await(other *clocks) {
	for i := range c {
		c[i] = max(c[i], other[i])
	}
}

func (c *clocks) pass(ns int64) {
	for i := range c {
		c[i] += float64(ns)
	}
}

func (c *clocks) communicate(ns int64, opaque bool) {
	if opaque {
		c.pass(ns)
		return
	}
	for i := range c {
		c[i] += networkCost[i] * float64(ns)
	}
}

func (c *clocks) compute(ns int64, l *load) {
	c[idealNetwork] += float64(ns)
	c[fastNetwork] += float64(ns)
	c[evenBursts] += l.even
	c[evenRanks] += l.even * l.scale
}

// load is one thread's bursts of one kind.
type load struct {
	count, ns int64
	// even is what each takes with the kind's time shared equally, and scale what
	// then brings the thread to the mean of all.
	even, scale float64
}

// measureLoads makes a pass of its own, and returns the threads with their loads.
func measureLoads(catalogue *catalogue) (*cast, error) {
	c := newCast(catalogue, func(t, _ *thread) { t.loads = map[int32]*load{} })
	add := func(t *thread, b burst) {
		l := t.loads[b.activity]
		if l == nil {
			l = new(load)
			t.loads[b.activity] = l
		}
		l.count, l.ns = l.count+1, l.ns+b.ns
	}
	_, err := c.traces.Each(func(e trace.Event) error {
		switch t, role := c.sort(e); role {
		case entry:
			add(t, c.endBurst(t, c.place(e.Call), e.Enter))
		case exit:
			t.beginBurst(c.place(e.Call), e.Exit)
		}
		return nil
	})
	var threads []*thread
	for _, rank := range c.traces.Present() {
		number := rank.Header.Rank
		t := c.last(number)
		add(t, c.endBurst(t, c.finals[number], rank.Finish()))
		for _, t := range c.threads[number] {
			if t != nil {
				threads = append(threads, t)
			}
		}
	}
	balance(threads, len(c.activities), len(threads) == len(c.traces.Present()))
	return c, err
}

// balance shares out the work. Totals are levelled only among ranks of one thread:
// a helper thread's gaps are not work.
func balance(threads []*thread, activities int, level bool) {
	sums, runners := make([]int64, activities), make([]int64, activities)
	var all int64
	for _, t := range threads {
		for activity, l := range t.loads {
			sums[activity] += l.ns
			runners[activity]++
			all += l.ns
		}
	}
	for _, t := range threads {
		var total int64
		for activity, l := range t.loads {
			l.even = float64(sums[activity]) / float64(runners[activity]*l.count)
			total += sums[activity] / runners[activity]
		}
		for _, l := range t.loads {
			l.scale = 1
			if level && total > 0 {
				l.scale = float64(all) / float64(len(threads)) / float64(total)
			}
		}
	}
}
