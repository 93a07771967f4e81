package rank

import (
	"fmt"

	"commlens/profiler/format"
	"commlens/profiler/rank/internal/stats"
	"commlens/profiler/rank/internal/table"
)

// Bounds for a program that numbers its regions, or never ends them.
const (
	maxRegions = 4096
	maxOpen    = 1024
)

// region is one node of the tree of named regions.
type region struct {
	sites        table.Table[stats.Site] // by siteKey
	name         string
	index        int
	parent       int
	children     map[string]*region
	count, ticks uint64
}

type regions struct{ list []*region }

func (r *regions) start() { r.list = []*region{{}} }

// openRegion is a region that a thread is in.
type openRegion struct {
	name   string
	region *region // nil if there was no room for it
	outer  *region
	since  uint64 // on the unpaused clock
}

func (r *recorder) beginRegion(t *thread, name []byte, tick uint64) {
	inner := t.region.children[string(name)]
	if len(t.open) == maxOpen || inner == nil && len(r.regions.list) == maxRegions {
		r.gaps.Add(format.Gap{Kind: "too_many_regions",
			Message: fmt.Sprintf("There were too many regions: %q and later ones count as part of the region around them.", name)})
		if len(t.open) < maxOpen {
			t.open = append(t.open, openRegion{name: string(name), outer: t.region})
		}
		return
	}
	if inner == nil {
		inner = &region{name: string(name), index: len(r.regions.list), parent: t.region.index}
		if t.region.children == nil {
			t.region.children = map[string]*region{}
		}
		t.region.children[inner.name] = inner
		r.regions.list = append(r.regions.list, inner)
	}
	if !r.life.paused {
		inner.count++
	}
	t.open = append(t.open, openRegion{inner.name, inner, t.region, r.life.unpaused(tick)})
	t.region = inner
	r.trace.region(format.PartRegionBegin, inner, tick)
}

func (r *recorder) endRegion(t *thread, name []byte, tick uint64) {
	for depth := len(t.open) - 1; depth >= 0; depth-- {
		if t.open[depth].name == string(name) {
			r.closeRegions(t, depth, tick)
			return
		}
	}
	r.gaps.Add(format.Gap{Kind: "region_not_open", Message: fmt.Sprintf("Region %q was ended where it was not open.", name)})
}

// closeRegions leaves depth regions open.
func (r *recorder) closeRegions(t *thread, depth int, tick uint64) {
	for i := len(t.open) - 1; i >= depth; i-- {
		if open := t.open[i]; open.region != nil {
			open.region.ticks += open.ticksUntil(r.life.unpaused(tick))
			r.trace.region(format.PartRegionEnd, open.region, tick)
		}
		t.region = t.open[i].outer
	}
	t.open = t.open[:depth]
}

func (o openRegion) ticksUntil(tick uint64) uint64 { return max(tick, o.since) - o.since }

// exportRegions counts those that are still open up to a tick.
func (r *recorder) exportRegions(rate stats.Rate, tick uint64) []format.Region {
	out := make([]format.Region, len(r.regions.list))
	for i, region := range r.regions.list {
		out[i] = format.Region{Name: region.name, Parent: region.parent, Count: region.count, TimeNs: rate.Ns(region.ticks)}
	}
	for _, t := range r.threads {
		for _, open := range t.open {
			if open.region != nil {
				out[open.region.index].TimeNs += rate.Ns(open.ticksUntil(r.life.unpaused(tick)))
			}
		}
	}
	return out
}
