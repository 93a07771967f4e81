package report

import (
	"slices"

	"commlens/profiler/internal/analysis/memory"
	"commlens/profiler/internal/units"
)

const longestName = 64

func (p *memoryPage) runtime(r *memory.Runtime) {
	p.gap()
	p.heading("The runtime's own memory")
	if !r.Tracked {
		p.line("  Not tracked: record with COMMLENS_MEMORY=runtime.")
		return
	}
	p.line("  Live         %s in %s on rank %d, on entry to finalize", units.Bytes(r.Bytes),
		units.Plural(r.Blocks, "block"), r.Rank)
	p.line("  Peak         %s; %s in all", units.Bytes(r.PeakBytes), units.Plural(r.Allocations, "allocation"))
	p.line("  No type      %s of the live bytes", units.Percent(r.UntypedShare))
	p.line("  Shared       %s more is mapped, and not in these figures", units.Bytes(r.SharedBytes))

	calls, byCall := firstRows(p.rows, r.ByCall, "By call", ">Live", ">Own peak")
	for _, call := range byCall {
		calls.add(call.Call, units.Bytes(call.Bytes), units.Bytes(call.PeakBytes))
	}
	libraries, byLibrary := firstRows(p.rows, r.ByLibrary, "By library", ">Live", ">At the peak")
	for _, library := range byLibrary {
		libraries.add(shorten(library.Library, longestName), units.Bytes(library.Bytes), units.Bytes(library.AtPeakBytes))
	}
	p.tables(calls, libraries)
	types, byType := firstRows(p.rows, r.ByType, "By type", ">Live", ">Objects")
	for _, kind := range byType {
		types.add(shorten(kind.Type, longestName), units.Bytes(kind.Bytes), units.Count(kind.Objects))
	}
	shared, mappings := firstRows(p.rows, r.Shared, "Shared mappings", ">Mapped", ">Count")
	for _, mapping := range mappings {
		shared.add(shorten(mapping.Name, longestName), units.Bytes(mapping.Bytes), units.Count(mapping.Count))
	}
	p.tables(types, shared)
	sites, bySite := firstRows(p.rows, r.BySite, "By site", ">Live", ">Own peak", ">Blocks", "Type")
	for _, site := range bySite {
		sites.add(shorten(site.Where(), longestName), units.Bytes(site.Bytes), units.Bytes(site.PeakBytes),
			units.Count(site.Blocks), site.Type)
	}
	p.tables(sites)
	p.tree(r.Tree)
}

// tree shows the nodes with the most inclusive bytes, twice as many as other rows.
func (p *memoryPage) tree(all []memory.Node) {
	all = slices.DeleteFunc(slices.Clone(all), func(n memory.Node) bool { return n.Depth == 0 && n.Type == memory.NoType })
	inclusive := func(n memory.Node) uint64 { return n.InclusiveBytes }
	t, nodes := largestRows(2*min(p.rows, len(all)), all, inclusive, "What belongs to what", ">Inclusive", ">Own",
		">Objects")
	for _, node := range nodes {
		t.add(indented(node.Depth, shorten(node.Type, longestName)), units.Bytes(node.InclusiveBytes),
			units.Bytes(node.OwnBytes), units.Count(node.Objects))
	}
	p.tables(t)
}
