package search

import "time"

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
