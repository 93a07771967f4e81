package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"commlens/profiler/internal/analysis/memory"
	"commlens/profiler/internal/units"
)

// Growth returns the text report of how memory grows over some runs.
func Growth(s *memory.Scaling, runs []*memory.Usage, style Style, rows int) string {
	p, to := &memoryPage{page{Style: style}, rows}, &s.Projection
	p.heading("Growth of memory over " + units.Plural(len(runs), "run"))
	for _, usage := range runs {
		p.partial(usage.Dir, usage)
	}
	t := newTable("Runs", ">PEs", ">Per node", ">Runtime")
	for _, run := range to.Runs {
		t.add(run.Dir, units.Count(run.PEs), units.Count(run.PerNode), bytesOrBlank(run.RuntimeBytes))
	}
	p.tables(t)

	p.gap()
	heading := fmt.Sprintf("Each PE at %s PEs, with %s per node", units.Count(to.PEs), units.Count(to.PerNode))
	if !to.Verified {
		heading += ": unverified"
	}
	p.heading(heading)
	for i, total := range []memory.Projected{to.Runtime, to.Shared, to.Symmetric} {
		if total.High > 0 {
			p.line("  %-16s %s", []string{"Runtime", "Shared mappings", "Symmetric heap"}[i], projected(total))
		}
	}
	if !to.Verified {
		p.paragraph("  * ", "In these runs the PEs on a node rise with all PEs, so growth with either looks the same. "+
			"All but that of shared mappings is projected as growth with all PEs. Add a run on more nodes to tell them apart.")
	} else if !slices.ContainsFunc(to.Runs, func(run memory.Sized) bool { return run.PerNode != to.Runs[0].PerNode }) &&
		to.PerNode != to.Runs[0].PerNode {
		p.paragraph("  * ", "Every run has the same PEs per node, so the effect of another number is unknown and left out.")
	}

	// A site whose blocks have a type is shown as that type.
	shown := func(list []memory.Growth) []memory.Growth {
		return slices.DeleteFunc(slices.Clone(list), func(g memory.Growth) bool { return g.Type != "" && rows != AllRows })
	}
	t, growth := firstRows(p.rows, shown(s.Growth), "What grows", "Kind", ">Bytes per PE", ">Per PE on the node",
		">Projected", "Fit")
	for _, g := range growth {
		quality := g.Fit
		if g.Fit != memory.FitExact {
			quality += fmt.Sprintf(", R2 %.3f", g.R2)
		}
		t.add(shorten(g.Name, longestName), g.Kind, slope(g.PerPE), slope(g.PerLocalPE), projected(g.Projected), quality)
	}
	p.tables(t)
	if len(growth) == 0 {
		p.line("  Nothing grows steadily with the number of PEs.")
	}
	p.rows = max(p.rows/4, 1)
	t, steps := firstRows(p.rows, shown(s.Steps), "Single steps, not projected", "Kind", "In each run")
	for _, g := range steps {
		var sizes []string
		for _, bytes := range g.Measured {
			sizes = append(sizes, units.Bytes(bytes))
		}
		t.add(shorten(g.Name, longestName), g.Kind, strings.Join(sizes, ", "))
	}
	p.tables(t)
	return p.text.String()
}

func projected(bytes memory.Projected) string {
	if low, high := units.Bytes(bytes.Bytes), units.Bytes(bytes.High); low != high {
		return low + " to " + high
	}
	return units.Bytes(bytes.Bytes)
}

func slope(bytes float64) string {
	switch {
	case bytes == 0:
		return ""
	case bytes >= 100 || bytes == float64(uint64(bytes)):
		return units.Count(uint64(bytes + 0.5))
	}
	return strconv.FormatFloat(bytes, 'g', 3, 64)
}
