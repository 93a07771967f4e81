package report

import (
	"fmt"
	"math"
	"path/filepath"
	"slices"

	"commlens/profiler/internal/analysis/diff"
	"commlens/profiler/internal/units"
)

// Diff returns the text of a comparison, with at most rows in each table.
func Diff(d *diff.Diff, style Style, rows int) string {
	p := &page{Style: style}
	first, last := d.Runs[0], d.Runs[len(d.Runs)-1]
	switch {
	case d.Weak:
		p.heading(fmt.Sprintf("From %d to %d ranks: %.2f times the work in a second, %s of the ideal", first.Ranks,
			last.Ranks, last.Speedup, units.Percent(last.Efficiency)))
		p.paragraph("", "This assumes that the problem grows in proportion to the ranks (weak scaling).")
	case d.Scaling:
		p.heading(fmt.Sprintf("From %d to %d ranks: %.2f times as fast, %s of the ideal", first.Ranks, last.Ranks,
			last.Speedup, units.Percent(last.Efficiency)))
		p.paragraph("", "This assumes the same problem in every run (strong scaling). If it grows with the ranks, add --weak.")
	default:
		p.heading(fmt.Sprintf("Elapsed time went from %s to %s: %+.1f%%", units.Seconds(first.Elapsed),
			units.Seconds(last.Elapsed), 100*d.Change))
	}
	runs := newTable("Runs", ">Ranks", ">Elapsed", ">Outside comm.", ">Communication", ">Speedup", ">Efficiency", "")
	for i, r := range d.Runs {
		efficiency, note := "", ""
		if d.Scaling {
			efficiency = units.Percent(r.Efficiency)
		}
		if r.Partial {
			note = "partial"
		}
		runs.add(runLetter(i)+"  "+runName(r.Dir), units.Count(r.Ranks), units.Seconds(r.Elapsed), units.Seconds(r.Compute),
			units.Seconds(r.Comm), fmt.Sprintf("%.2f", r.Speedup), efficiency, note)
	}
	p.tables(runs)
	p.tables(changes("Calls", d.Calls, len(d.Runs), rows))
	p.tables(changes("Sites", d.Sites, len(d.Runs), rows))
	p.tables(functionChanges(d, rows))
	p.tables(changes("Regions", d.Regions, len(d.Runs), rows))
	p.gap()
	p.line("Times are means over ranks. Counts and bytes are totals, in the first run and the last.")
	if d.Scaling && len(d.Functions) > 0 {
		p.line("A function's time is that of the rank that spent most in it.")
	}
	for i, r := range d.Runs {
		if r.SharedCPUs > 0 {
			p.paragraph("", fmt.Sprintf("Run %s was short of CPUs, which cost it up to %s of its time. Its report says where.",
				runLetter(i), units.Percent(r.SharedCPUs)))
		}
	}
	return p.text.String()
}

// runName keeps the folder above a run's own, since that is the name a user chose.
func runName(dir string) string {
	return filepath.Join(filepath.Base(filepath.Dir(dir)), filepath.Base(dir))
}

func runLetter(i int) string {
	if i >= 26 {
		return fmt.Sprint(i + 1)
	}
	return string(rune('A' + i))
}

func changes(name string, all []diff.Row, runs, rows int) *table {
	shown := min(rows, len(all))
	headings := []string{title(name, shown, len(all))}
	for i := range runs {
		headings = append(headings, ">"+runLetter(i))
	}
	t := newTable(append(headings, ">Change", ">Count", ">Bytes", "Where", "")...)
	for _, row := range all[:shown] {
		cells := []string{shorten(row.Name, 60)}
		for _, value := range row.Values {
			cells = append(cells, "-")
			if value.Count > 0 {
				cells[len(cells)-1] = units.Seconds(value.Time)
			}
		}
		sign, where, note := "+", "", ""
		if row.Change < 0 {
			sign = "-"
		}
		if row.Module != "" || row.Address != 0 {
			at := row.Location
			if at.Function == row.Name {
				at.Function = ""
			}
			where = at.String()
		}
		if row.StopsScaling {
			note = "stops scaling"
		}
		before, after := row.Values[0], row.Values[runs-1]
		t.add(append(cells, sign+units.Seconds(math.Abs(row.Change)), fromTo(before.Count, after.Count, units.Count),
			fromTo(before.Bytes, after.Bytes, units.Bytes), where, note)...)
	}
	return t
}

// functionChanges puts the functions that stop scaling first, and leaves out the others
// whose change sampling alone can explain.
func functionChanges(d *diff.Diff, rows int) *table {
	var stopped, changed []diff.Row
	for _, row := range d.Functions {
		isNoise := row.WithinNoise()
		if d.Scaling {
			row = row.OnSlowestRank()
		}
		if row.StopsScaling {
			stopped = append(stopped, row)
		} else if !isNoise {
			changed = append(changed, row)
		}
	}
	t := changes("Functions, sampled", append(stopped, changed...), len(d.Runs), rows)
	t.rows[0][slices.Index(t.rows[0], "Count")] = "Samples"
	return t
}

func fromTo(before, after uint64, write func(uint64) string) string {
	switch {
	case before != after:
		return write(before) + " -> " + write(after)
	case before > 0:
		return write(before)
	}
	return ""
}
