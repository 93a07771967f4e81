package main

import (
	"fmt"
	"os"
	"path/filepath"
	"text/tabwriter"
	"time"

	"github.com/chromedp/chromedp"

	"commlens/tests/internal/browser"
	"commlens/tests/internal/synthetic"
	"commlens/tests/testbed"
)

const pageTitle = "Page: commlens report --html"

func init() { sections = append(sections, section{pageTitle, (*bench).page}) }

// pageCost is the best of some visits to a page, in seconds.
type pageCost struct{ load, redraw float64 }

// visit opens a page until its plots are drawn, and then zooms each in and out.
func (b *bench) visit(address string) (best pageCost, err error) {
	const maxRounds = 3
	tab, stop, err := browser.Start(10*time.Minute, func(any) {})
	if err != nil {
		return best, err
	}
	defer stop()
	const measure = `
		while (!$("canvas")) await painted();
		await painted();
		const times = [performance.now(), 0];
		for (const canvas of $$("canvas")) {
			for (const key of ["+", "0"]) {
				const start = performance.now();
				canvas.dispatchEvent(new KeyboardEvent("keydown", { key }));
				await painted();
				times[1] = Math.max(times[1], performance.now() - start);
			}
		}
		return times.map((ms) => ms / 1000)`
	for round := range min(b.rounds, maxRounds) {
		if err := chromedp.Do(tab, chromedp.Navigate("about:blank"), chromedp.Navigate(address)); err != nil {
			return best, err
		}
		text, err := browser.Run(tab, measure)
		if err != nil {
			return best, err
		}
		var cost pageCost
		if _, err := fmt.Sscanf(text, "%f,%f", &cost.load, &cost.redraw); err != nil {
			return best, err
		}
		if round > 0 {
			cost = pageCost{min(cost.load, best.load), min(cost.redraw, best.redraw)}
		}
		best = cost
	}
	return best, nil
}

// page prints how the report's page grows with the ranks. All are traced, since
// only then has it a loop nest.
func (b *bench) page() error {
	const maxBytes = 10_000_000
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "ranks\tMB (target 10)\tseconds to write\tto load\tslowest redraw")
	sizes := [2]int{4096, 65536}
	var figures [2][4]float64
	for i, ranks := range sizes {
		run := filepath.Join(b.dir, fmt.Sprint("page-", ranks))
		if err := synthetic.LargeRun(run, ranks, ranks); err != nil {
			return err
		}
		path := run + ".html"
		_, written, err := testbed.Measure(nil, testbed.Tool(), "report", run, "--html", path)
		if err != nil {
			return fmt.Errorf("%s: %w", pageTitle, err)
		}
		writing := written.Elapsed.Seconds()
		info, err := os.Stat(path)
		if err != nil {
			return err
		}
		if info.Size() >= maxBytes {
			return fmt.Errorf("%s: the page of %d ranks has %d bytes, which is 10 MB or more", pageTitle, ranks, info.Size())
		}
		cost, err := b.visit("file://" + path)
		if err != nil {
			return fmt.Errorf("%s: %w", pageTitle, err)
		}
		figures[i] = [4]float64{float64(info.Size()) / 1e6, writing, cost.load, cost.redraw}
		fmt.Fprintf(table, "%d\t%.2f\t%.2f\t%.2f\t%.3f\n", ranks, figures[i][0], writing, cost.load, cost.redraw)
	}
	fmt.Fprintf(table, "%dx", sizes[1]/sizes[0])
	for i, small := range figures[0] {
		fmt.Fprintf(table, "\t%.1fx", figures[1][i]/small)
	}
	fmt.Fprintln(table)
	fmt.Printf("\n%s, of synthetic runs, in headless Chromium without a GPU.\n\n", pageTitle)
	return table.Flush()
}
