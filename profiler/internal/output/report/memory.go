package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"commlens/profiler/internal/analysis/memory"
	"commlens/profiler/internal/units"
	"commlens/profiler/run"
)

// memoryPage has at most rows rows in each table.
type memoryPage struct {
	page
	rows int
}

// Memory returns the text report of a run's memory.
func Memory(usage *memory.Usage, style Style, rows int) string {
	p := &memoryPage{page{Style: style}, rows}
	p.heading("Memory of " + units.Plural(usage.WorldSize, "rank"))
	p.line("%s", usage.Dir)
	p.partial("This run", usage)
	for _, finding := range usage.Findings {
		p.paragraph("  * ", finding.Message)
	}
	p.resident(usage.Resident)
	p.symmetric(&usage.Symmetric)
	for i, heap := range []*memory.Heap{&usage.AllocMem, &usage.Windows} {
		if heap.Allocations+heap.Failed > 0 {
			p.totals([]string{"MPI_Alloc_mem", "Windows"}[i], heap)
			p.sites(heap)
		}
	}
	p.targets(usage.Targets)
	p.runtime(&usage.Runtime)
	return p.text.String()
}

func (p *memoryPage) partial(name string, usage *memory.Usage) {
	if len(usage.Missing) > 0 {
		p.paragraph("  * ", name+" is partial: there is no readable profile of "+run.NameRanks(usage.Missing)+".")
	}
	if len(usage.Unfinished) > 0 {
		p.paragraph("  * ", name+" is partial: "+run.NameRanks(usage.Unfinished)+" did not finalize, so what is not freed need not be a leak.")
	}
}

func (p *memoryPage) resident(resident memory.Resident) {
	ranks := slices.SortedStableFunc(slices.Values(resident.Ranks),
		func(a, b memory.RankResident) int { return cmp.Compare(b.PeakBytes, a.PeakBytes) })
	p.gap()
	p.heading("Resident memory")
	least := ranks[len(ranks)-1]
	p.line("  Peak         %s on rank %d; median %s; least %s on rank %d", units.Bytes(resident.PeakBytes), resident.Rank,
		units.Bytes(ranks[len(ranks)/2].PeakBytes), units.Bytes(least.PeakBytes), least.Rank)
	if p.rows == AllRows {
		t := newTable("Rank", ">Peak")
		for _, rank := range resident.Ranks {
			t.add(fmt.Sprint(rank.Rank), units.Bytes(rank.PeakBytes))
		}
		p.tables(t)
	}
}

func (p *memoryPage) totals(name string, heap *memory.Heap) {
	p.gap()
	p.heading(name)
	p.line("  Peak         %s on rank %d, at %s", units.Bytes(heap.PeakBytes), heap.Rank, units.Seconds(heap.PeakAt))
	p.line("  Not freed    %s", units.Bytes(heap.LiveBytes))
	p.line("  Allocations  %s made, %s freed, %s failed", units.Count(heap.Allocations), units.Count(heap.Frees),
		units.Count(heap.Failed))
}

func (p *memoryPage) symmetric(heap *memory.Symmetric) {
	if heap.Allocations+heap.Failed == 0 {
		if heap.Capacity > 0 {
			p.gap()
			p.heading("Symmetric heap")
			p.line("  Unused: no rank allocated any of its %s.", units.Bytes(heap.Capacity))
		}
		return
	}
	p.totals("Symmetric heap", &heap.Heap)
	if heap.Capacity > 0 {
		p.line("  Headroom     %s of %s; padding and holes included, %s was used", units.Bytes(heap.Headroom),
			units.Bytes(heap.Capacity), units.Bytes(heap.Used))
	} else if heap.Setting != "" {
		p.line("  Headroom     unknown: this library does not tell its heap's size")
	}
	if heap.Setting != "" {
		p.line("  Would fit    %s", heap.Setting)
	}
	p.overTime(heap)
	p.sites(&heap.Heap)
}

// overTime draws the use from the first allocation on, as one line.
func (p *memoryPage) overTime(heap *memory.Symmetric) {
	const cells = 48
	first := slices.IndexFunc(heap.Timeline, func(i memory.Interval) bool { return i.Bytes > 0 })
	if first < 0 || len(heap.Timeline)-first < 2 {
		return
	}
	levels, bins, drawn := []rune(" .:-=+*#@"), heap.Timeline[first:], ""
	if p.Unicode {
		levels = []rune(" ▁▂▃▄▅▆▇█")
	}
	for chunk := range slices.Chunk(bins, (len(bins)+cells-1)/cells) {
		highest := slices.MaxFunc(chunk, func(a, b memory.Interval) int { return cmp.Compare(a.Bytes, b.Bytes) })
		drawn += string(levels[int(math.Ceil(8*min(units.Share(highest.Bytes, heap.PeakBytes), 1)))])
	}
	p.line("  Over time    %s |%s| %s", units.Seconds(bins[0].Start), drawn, units.Seconds(bins[len(bins)-1].End))
}

func (p *memoryPage) sites(heap *memory.Heap) {
	t, sites := firstRows(p.rows, heap.Sites, "Sites", ">Count", ">Size", ">Own peak", ">At the peak", ">Not freed",
		">Lifetime", "Where")
	for _, site := range sites {
		size, lifetime := units.Bytes(site.MaxBytes), ""
		if site.MinBytes != site.MaxBytes {
			size = units.Bytes(site.MinBytes) + " - " + size
		}
		if site.LiveBlocks < site.Allocations {
			lifetime = units.Seconds(site.MeanLifetime)
		}
		t.add(site.Call, units.Count(site.Allocations), size, units.Bytes(site.PeakBytes), bytesOrBlank(site.AtPeakBytes),
			bytesOrBlank(site.LiveBytes), lifetime, site.Site.String())
		for _, caller := range site.Callers {
			t.note(calledFrom + caller.String())
		}
	}
	p.tables(t)
}

func (p *memoryPage) targets(all []memory.Target) {
	t, targets := firstRows(p.rows, all, "Traffic by target", ">Puts", ">Put", ">Gets", ">Got", ">Fetching atomics",
		"Where")
	for _, target := range targets {
		where := target.String()
		switch target.Kind {
		case "variable":
			where = "static"
		case "unknown":
			target.Name, where = "(unknown)", "in no block, and in no variable that has a symbol"
		}
		t.add(shorten(target.Name, 40), countOrBlank(target.Puts.Count), bytesOrBlank(target.Puts.Bytes),
			countOrBlank(target.Gets.Count), bytesOrBlank(target.Gets.Bytes), countOrBlank(target.Fetches.Count), where)
	}
	p.tables(t)
}
