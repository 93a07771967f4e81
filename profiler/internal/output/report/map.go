package report

import (
	"fmt"
	"math"

	"commlens/profiler/internal/placement"
	"commlens/profiler/internal/placement/launchfile"
	"commlens/profiler/internal/units"
)

// MapFile is the file that a placement was written to.
type MapFile struct {
	Format string              `json:"format"`
	Path   string              `json:"file"`    // empty if none was written
	Text   string              `json:"content"` // of a file that was asked for and not written
	Launch []launchfile.Launch `json:"launch"`
}

// MapView says how to show a placement.
type MapView struct {
	Style
	Title, Network string
	MapFile
	// Suggested is the name that the launch lines give a file that went to stdout.
	Suggested string
}

// Map returns the text of `commlens map`.
func Map(r *placement.Result, view MapView) string {
	p := &page{Style: view.Style}
	hosts := units.Plural(r.Hosts, "host")
	if r.HostsUsed < r.Hosts {
		hosts = units.Count(r.HostsUsed) + " of " + hosts
	}
	p.heading(fmt.Sprintf("%s: %s on %s, %s", view.Title, units.Plural(r.WorldSize, "rank"), hosts, view.Network))
	if load := r.Load; load.Source != "" {
		span := "totals since the counters' reset"
		if load.Interval > 0 {
			span = "over " + units.Seconds(load.Interval)
		}
		p.paragraph("", fmt.Sprintf("Load from %s: %s, %s old.", load.Source, span, units.Seconds(math.Round(load.Age))))
	}
	p.tables(mapFigures(r))
	if before, after := r.Before.Worst, r.After.Worst; before != nil {
		p.gap()
		p.line("Worst link before: %s", nameLink(before))
		p.line("Worst link after:  %s", nameLink(after))
	}
	p.gap()
	p.paragraph("", mapVerdict(r))
	for _, note := range r.Notes {
		p.paragraph("Note: ", note)
	}

	switch {
	case view.Format == "":
		if !r.Negligible {
			p.gap()
			p.line("Write it for your launcher with --format rankfile, hostlist, hydra, slurm or cray, and -o FILE.")
		}
	case len(view.Launch) == 0:
	case view.Path == "":
		p.gap()
		p.line("Save the placement as %s, and launch with:", view.Suggested)
	default:
		p.gap()
		p.line("Wrote %s. Launch with:", view.Path)
	}
	for _, launch := range view.Launch {
		if len(view.Launch) > 1 {
			p.line("  # %s", launch.Launcher)
		}
		p.line("  %s", launch.Command)
	}
	return p.text.String()
}

func mapFigures(r *placement.Result) *table {
	t := newTable("Placement", ">before", ">after", ">change")
	row := func(name string, before, after float64, write func(float64) string) {
		change := ""
		if before > 0 && before != after {
			change = fmt.Sprintf("%+.1f%%", 100*(after-before)/before)
		}
		t.add(name, write(before), write(after), change)
	}
	before, after := r.Before, r.After
	row("hop-bytes", before.HopBytes, after.HopBytes, manyBytes)
	row("bytes that leave a node", before.OffNode, after.OffNode, manyBytes)
	if len(r.Cores) > 0 {
		row("bytes between a node's sockets", before.OffSocket, after.OffSocket, manyBytes)
	}
	var worst [2]placement.Link
	for i, link := range []*placement.Link{before.Worst, after.Worst} {
		if link != nil {
			worst[i] = *link
		}
	}
	if before.Worst != nil {
		row("bytes on the worst link", worst[0].Bytes, worst[1].Bytes, manyBytes)
	}
	if worst[0].Seconds > 0 {
		row("time on the worst link", worst[0].Seconds, worst[1].Seconds, units.Seconds)
	}
	if before.StallBytes+after.StallBytes > 0 {
		row("bytes times stalls", before.StallBytes, after.StallBytes, manyBytes)
	}
	return t
}

func manyBytes(bytes float64) string {
	if bytes >= 1<<63 || bytes > 0 && bytes < 10 {
		return fmt.Sprintf("%.3g B", bytes)
	}
	return units.Bytes(uint64(math.Round(bytes)))
}

func nameLink(link *placement.Link) string {
	if link == nil {
		return "none is used"
	}
	name := fmt.Sprintf("%s[%d] -> %s[%d]", link.From, link.FromPort, link.To, link.ToPort)
	if link.Others >= 1 {
		name += fmt.Sprintf(", where others send %s/s", manyBytes(link.Others))
	}
	return name
}

func mapVerdict(r *placement.Result) string {
	present := "the ranks in the order of the hosts"
	if r.Present == placement.PresentRun {
		present = "the run's own placement"
	}
	measure := map[string]string{"hops": "hop-bytes", "bandwidth": "time on the worst link", "stalls": "stalls along the routes"}[r.Objective]
	switch {
	case r.Bytes == 0:
		return "The gain is negligible: no rank sends bytes to another, so there is nothing to place by."
	case r.Negligible:
		return fmt.Sprintf("The gain is negligible: %s in %s against %s. Launch as you do now.", units.Percent(r.Gain),
			measure, present)
	case r.Gain < placement.Negligible && r.After.OffSocket < r.Before.OffSocket:
		return fmt.Sprintf("Against %s, the gain is in the choice of cores.", present)
	case r.Gain < placement.Negligible:
		return fmt.Sprintf("Against %s, the gain is in hop-bytes, not in %s.", present, measure)
	}
	return fmt.Sprintf("Against %s, this saves %s in %s, and moves %s.", present, units.Percent(r.Gain), measure,
		units.Plural(r.MovedRanks, "rank"))
}
