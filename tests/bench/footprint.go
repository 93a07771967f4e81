package main

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
)

const footprintTitle = "Footprint: memory, start-up and finalize"

func init() { sections = append(sections, section{footprintTitle, (*bench).footprint}) }

var footprintRow = row{source: "footprint.c", function: "MPI_Isend"}

// footprint is what one launch took. Loading is CPU time before main.
type footprint struct{ loadingMs, initMs, finalizeMs, peakKiB float64 }

// footprint prints the memory and the fixed time that each profiler adds.
func (b *bench) footprint() error {
	const few, many, timedRounds = 1_000_000, 100_000_000, 4
	profilers := slices.DeleteFunc(slices.Clone(b.profilers), func(p profiler) bool { return p.name == floor || !p.records(footprintRow) })
	idle := map[string][]footprint{}
	for range timedRounds * b.rounds {
		for _, p := range profilers {
			taken, err := b.launchFootprint(p, 4)
			if err != nil {
				return err
			}
			idle[p.name] = append(idle[p.name], taken)
		}
	}
	added := func(name string, of func(footprint) float64) float64 {
		median := func(name string) float64 {
			var values []float64
			for _, taken := range idle[name] {
				values = append(values, of(taken))
			}
			return quantile(values, 0.5)
		}
		return median(name) - median(unprofiled)
	}

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "\tMiB at 1 million calls\tat 100 million\tms to load\tin init\tin finalize\tin all")
	base, err := b.launchFootprint(profilers[0], few)
	if err != nil {
		return err
	}
	for _, p := range profilers[1:] {
		fmt.Fprint(table, p.name)
		for _, calls := range []int{few, many} {
			if calls == many && p.name != commlens { // some would take minutes, or fill the disk
				fmt.Fprint(table, "\t-")
				continue
			}
			taken, err := b.launchFootprint(p, calls)
			if err != nil {
				return err
			}
			fmt.Fprintf(table, "\t%.1f", (taken.peakKiB-base.peakKiB)/1024)
		}
		fmt.Fprintf(table, "\t%.1f\t%.1f\t%.1f\t%.1f\n",
			added(p.name, func(f footprint) float64 { return f.loadingMs }),
			added(p.name, func(f footprint) float64 { return f.initMs }),
			added(p.name, func(f footprint) float64 { return f.finalizeMs }),
			added(p.name, func(f footprint) float64 { return f.loadingMs + f.initMs + f.finalizeMs }))
	}
	fmt.Printf("\n%s.\nAdded to one rank; times are medians of %d launches. The targets are 8 MiB, and IPM's time.\n\n", footprintTitle, timedRounds*b.rounds)
	return table.Flush()
}

func (b *bench) launchFootprint(p profiler, calls int) (taken footprint, err error) {
	program, err := b.compile(footprintRow)
	if err != nil {
		return taken, err
	}
	dir, err := os.MkdirTemp(b.dir, "")
	if err != nil {
		return taken, err
	}
	defer os.RemoveAll(dir)
	process, err := startOn(b.mpi, dir, 1, 5*time.Minute, append(b.pinned(p.prefix(footprintRow)), program, strconv.Itoa(calls))...)
	if err != nil {
		return taken, err
	}
	outcome, err := succeeded(process)
	if err == nil {
		_, line, _ := strings.Cut(outcome.Stdout, "footprint ")
		_, err = fmt.Sscan(line, &taken.loadingMs, &taken.initMs, &taken.finalizeMs, &taken.peakKiB)
	}
	if err == nil && p.name == commlens {
		err = checkRecorded(dir, footprintRow.function)
	}
	if err != nil {
		return taken, fmt.Errorf("%s, under %s: %w", footprintTitle, p.name, err)
	}
	return taken, nil
}
