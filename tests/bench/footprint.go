package main

import (
	"fmt"
	"math"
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

// footprint is what a launch took: the most of any rank, or for CPU time the sum.
type footprint struct{ seconds, cpuSeconds, peakKiB float64 }

// footprint prints the memory and the fixed time that each profiler adds.
func (b *bench) footprint() error {
	const few, many, launchesPerRound = 1_000_000, 100_000_000, 4
	profilers := slices.DeleteFunc(slices.Clone(b.profilers), func(p profiler) bool { return p.name == floor || !p.records(footprintRow) })
	wallMs, cpuMs := map[string][]float64{}, map[string][]float64{}
	for range launchesPerRound * b.rounds {
		var base footprint
		for _, p := range profilers {
			taken, err := b.makeCalls(p, 4)
			if err != nil {
				return err
			}
			if p.name == unprofiled {
				base = taken
			}
			wallMs[p.name] = append(wallMs[p.name], 1000*(taken.seconds-base.seconds))
			cpuMs[p.name] = append(cpuMs[p.name], 1000*(taken.cpuSeconds-base.cpuSeconds))
		}
	}
	base, err := b.makeCalls(profilers[0], few)
	if err != nil {
		return err
	}
	fmt.Printf("\n%s.\nAdded to one rank on one core. Times are medians of %d launches that make 4 calls, with 95%% intervals.\nThe targets are 8 MiB, and IPM's time.\n\n",
		footprintTitle, launchesPerRound*b.rounds)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "\tMiB at 1 million calls\tat 100 million\tms from start to exit\tms of CPU")
	for _, p := range profilers[1:] {
		fmt.Fprint(table, p.name)
		for _, calls := range []int{few, many} {
			if calls == many && p.name != commlens { // some would take minutes, or fill the disk
				fmt.Fprint(table, "\t-")
				continue
			}
			taken, err := b.makeCalls(p, calls)
			if err != nil {
				return err
			}
			fmt.Fprintf(table, "\t%.1f", (taken.peakKiB-base.peakKiB)/1024)
		}
		fmt.Fprintf(table, "\t%s\t%s\n", medianWithInterval(wallMs[p.name]), medianWithInterval(cpuMs[p.name]))
	}
	return table.Flush()
}

// medianWithInterval adds the sign test's interval, of at least 95%.
func medianWithInterval(values []float64) string {
	sorted, n := slices.Sorted(slices.Values(values)), len(values)
	outside := -1 // how many values at each end it leaves out
	chance := math.Pow(0.5, float64(n))
	for tail := chance; tail <= 0.025 && outside < n/2; tail += chance {
		outside++
		chance *= float64(n-outside) / float64(outside+1)
	}
	if outside < 0 {
		return fmt.Sprintf("%.2f (too few launches)", quantile(values, 0.5))
	}
	return fmt.Sprintf("%.2f (%.2f to %.2f)", quantile(values, 0.5), sorted[outside], sorted[n-1-outside])
}

func (b *bench) makeCalls(p profiler, calls int) (footprint, error) {
	dir, err := os.MkdirTemp(b.dir, "")
	if err != nil {
		return footprint{}, err
	}
	defer os.RemoveAll(dir)
	return b.watch(dir, 1, share{0, 1}, p, footprintRow.function, append(b.pinned(p.prefix(footprintRow)), b.built(footprintRow, ""), strconv.Itoa(calls)))
}

// share says in which of some turns a launch runs.
type share struct{ turn, turns int }

// watch launches a command that runs under a profiler and calls a function.
func (b *bench) watch(dir string, ranks int, in share, p profiler, function string, command []string) (all footprint, err error) {
	watcher, err := b.compile(footprintRow)
	if err != nil {
		return all, err
	}
	process, err := startOn(b.mpi, dir, ranks, 5*time.Minute, append([]string{watcher, "watch", strconv.Itoa(in.turn), strconv.Itoa(in.turns)}, command...)...)
	if err != nil {
		return all, err
	}
	outcome, err := succeeded(process)
	lines := strings.Split(outcome.Stdout, "watched: ")[1:]
	if err == nil && len(lines) != ranks {
		err = fmt.Errorf("%d of %d ranks reported", len(lines), ranks)
	}
	for i := 0; err == nil && i < ranks; i++ {
		var one footprint
		_, err = fmt.Sscan(lines[i], &one.seconds, &one.cpuSeconds, &one.peakKiB)
		all = footprint{max(all.seconds, one.seconds), all.cpuSeconds + one.cpuSeconds, max(all.peakKiB, one.peakKiB)}
	}
	if err == nil && p.name == commlens {
		err = checkRecorded(dir, function)
	}
	if err != nil {
		return all, fmt.Errorf("%v under %s: %w", command, p.name, err)
	}
	return all, nil
}
