package report

import (
	"fmt"

	"commlens/profiler/internal/launch/doctor"
	"commlens/profiler/internal/units"
)

// Doctor returns the text of a diagnosis. With leftOut it lists the functions
// that have no wrapper.
func Doctor(d *doctor.Diagnosis, style Style, leftOut bool) string {
	p := &page{Style: style}
	p.heading("commlens " + d.Version)
	backends := newTable("Backends", ">Wrapped", ">Left out", "Built for")
	for _, b := range d.Backends {
		backends.add(b.Name, units.Count(b.Wrapped), units.Count(len(b.LeftOut)),
			fmt.Sprintf("%s (%s)", FirstLine(b.Version), b.Compiler))
		for _, function := range b.LeftOut {
			if leftOut {
				backends.note(fmt.Sprintf("      %s: %s", function.Name, function.Reason))
			}
		}
	}
	p.tables(backends)
	p.gap()
	p.heading("Checks")
	for _, check := range d.Checks {
		p.paragraph(fmt.Sprintf("  %-8s %-14s ", check.Status, check.Name), check.Message)
	}
	p.gap()
	if d.OK {
		p.line("Nothing was found that prevents profiling.")
	} else {
		p.line("No profile would be written until the problems above are solved.")
	}
	return p.text.String()
}
