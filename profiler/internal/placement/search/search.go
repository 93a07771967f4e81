package search

import (
	"math/rand/v2"
	"slices"
	"time"

	"commlens/profiler/internal/placement/search/bisect"
)

// Search places every rank, and overfills no host. It first makes routes short,
// then steers round load if the objective asks for that, and last picks cores.
func Search(p *Problem) (*Result, error) {
	if err := p.validate(); err != nil {
		return nil, err
	}
	if err := p.checkSlots(); err != nil {
		return nil, err
	}
	c, r, best := newClock(p), &Result{}, &choice{problem: p}
	if p.Present != nil {
		score, err := Evaluate(p, p.Present)
		if err != nil {
			return nil, err
		}
		if r.Present = &score; p.fits(p.Present) {
			best.placement, best.score = slices.Clone(p.Present), score
		}
	}
	m, err := newMachine(p)
	if err != nil {
		return nil, err
	}
	s := newSearch(newGraph(p.Ranks, p.Flows, directions{true, true}), m, p.Seed, c)
	stalls := p.Network != nil && p.Objective == Stalls && p.stalls()
	steers := p.Network != nil && p.Objective == Bandwidth
	if c.stage(0.95); steers || stalls {
		c.to = 0.3
	}
	short := m.hostsOf(s.shortRoutes(m.locationsOf(p, best.placement), minEffort))
	if stalls {
		err = s.avoidStalls(best, short)
	} else if err = best.offer(short); err == nil && steers {
		c.stage(0.95)
		err = s.steer(best, 0)
	}
	if err != nil {
		return nil, err
	}
	r.Placement, r.Score = best.placement, best.score
	c.stage(1)
	if r.Cores, err = s.pickCores(p, r.Placement); err != nil {
		return nil, err
	}
	c.show(1)
	r.CutShort = c.expired
	return r, nil
}

// choice keeps the best of the placements that it is offered, by its problem's objective.
type choice struct {
	problem   *Problem
	placement []int
	score     Score
}

func (c *choice) offer(placement []int) error {
	score, err := Evaluate(c.problem, placement)
	if err == nil && (c.placement == nil || score.beats(c.score, c.problem.Objective)) {
		c.placement, c.score = placement, score
	}
	return err
}

// search holds what the stages share. They divide their effort by counting
// work, never by the clock, so that a seed gives one result on every machine.
// A unit of work is about one visit to an arc.
type search struct {
	graph    *graph
	machine  *machine
	shape    *stencil
	random   *rand.Rand
	splitter bisect.Splitter // also counts the work
	clock    *clock
	planned  int64 // the work at which the stage should end
}

func newSearch(g *graph, m *machine, seed uint64, c *clock) *search {
	random := rand.New(rand.NewPCG(seed, 0))
	return &search{graph: g, machine: m, random: random, splitter: bisect.Splitter{Random: random}, clock: c}
}

// outOfTime also reports progress.
func (s *search) outOfTime() bool {
	s.clock.show(float64(s.splitter.Work) / float64(max(s.planned, s.splitter.Work, 1)))
	return s.clock.isUp()
}

// clock ends a search at its deadline, and reports its progress.
type clock struct {
	deadline        time.Time
	expired         bool
	progress        func(float64)
	from, to, shown float64 // shares of the whole search
}

func newClock(p *Problem) *clock {
	c := &clock{progress: p.Progress}
	if p.Budget > 0 {
		c.deadline = time.Now().Add(p.Budget)
	}
	return c
}

func (c *clock) isUp() bool {
	if !c.expired && !c.deadline.IsZero() {
		c.expired = time.Now().After(c.deadline)
	}
	return c.expired
}

// stage begins the next part of the search, which ends at a share of the whole.
func (c *clock) stage(to float64) { c.from, c.to = c.to, to }

// show takes the share of the stage that is done.
func (c *clock) show(share float64) {
	done := c.to - (1-share)*(c.to-c.from)
	if c.progress != nil && (done >= c.shown+0.001 || done == 1 && c.shown < 1) {
		c.shown = done
		c.progress(done)
	}
}
