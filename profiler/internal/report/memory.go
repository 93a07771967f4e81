package report

import (
	"commlens/profiler/internal/memory"
	"commlens/profiler/internal/run"
	"commlens/profiler/internal/units"
)

// Memory returns the text report of a run's memory, with at most rows sites.
func Memory(usage *memory.Usage, style Style, rows int) string {
	p := &page{Style: style}
	p.heading("Memory of " + units.Plural(usage.WorldSize, "rank"))
	p.line("%s", usage.Dir)
	if len(usage.Missing) > 0 {
		p.paragraph("  * ", "This run is partial: there is no readable profile of "+run.NameRanks(usage.Missing)+".")
	}
	if len(usage.Unfinished) > 0 {
		p.paragraph("  * ", "This run is partial: "+run.NameRanks(usage.Unfinished)+" did not finalize, so what is not freed need not be a leak.")
	}
	p.gap()
	p.heading("Resident memory")
	p.line("  Peak         %s on rank %d", units.Bytes(usage.Resident.PeakBytes), usage.Resident.Rank)
	p.gap()
	p.heading("Symmetric heap")
	heap := usage.Symmetric
	if heap.Allocations+heap.Failed == 0 {
		p.line("  Unused: no rank called shmem_malloc or its relatives.")
		return p.text.String()
	}
	p.line("  Peak         %s on PE %d", units.Bytes(heap.PeakBytes), heap.Rank)
	p.line("  Not freed    %s", units.Bytes(heap.LiveBytes))
	p.line("  Allocations  %s made, %s freed, %s failed", units.Count(heap.Allocations), units.Count(heap.Frees), units.Count(heap.Failed))
	shown := min(rows, len(heap.Sites))
	t := newTable(title("Sites", shown, len(heap.Sites)), ">Allocations", ">Peak", ">Not freed", "Where")
	for _, site := range heap.Sites[:shown] {
		t.add(site.Call, units.Count(site.Allocations), units.Bytes(site.PeakBytes), units.Bytes(site.LiveBytes), site.String())
		for _, caller := range site.Callers {
			t.note(calledFrom + caller.String())
		}
	}
	p.tables(t)
	return p.text.String()
}
