package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"text/tabwriter"

	"commlens/tests/testbed"
)

const skeletonTitle = "Skeleton: time to make one"

func init() { sections = append(sections, section{skeletonTitle, (*bench).skeletonGrowth}) }

// skeletonGrowth prints how the cost of `commlens skeleton` grows with a trace's length.
func (b *bench) skeletonGrowth() error {
	const ranks, short, long, maxRounds = 2, 100_000, 1_000_000, 5
	program := filepath.Join(b.dir, "skeleton_events")
	if err := b.mpi.Compile(program, programPath("skeleton_events.c"), "-g", "-O2", "-Wall", "-Wextra", "-Werror"); err != nil {
		return err
	}
	rounds := min(b.rounds, maxRounds)
	fmt.Printf("\n%s, for %d ranks, median of %d.\n\n", skeletonTitle, ranks, rounds)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintf(table, "calls on each rank\t%d\t%d\tratio (target 12x)\tpeak MiB\n", short, long)
	for _, order := range []string{"nested", "random"} {
		var runs [2]string
		var seconds [2][]float64
		for i, calls := range []int{short, long} {
			var err error
			if runs[i], err = b.record(ranks, program, strconv.Itoa(calls), order); err != nil {
				return err
			}
		}
		peakKiB := int64(0)
		for range rounds {
			for i, run := range runs {
				_, cost, err := testbed.Measure(nil, testbed.Tool(), "skeleton", run, "-o", filepath.Join(run, "skeleton.c"))
				if err != nil {
					return fmt.Errorf("%s: %w", skeletonTitle, err)
				}
				seconds[i], peakKiB = append(seconds[i], cost.Elapsed.Seconds()), cost.PeakKiB
			}
		}
		few, many := quantile(seconds[0], 0.5), quantile(seconds[1], 0.5)
		fmt.Fprintf(table, "%s\t%.2f s\t%.2f s\t%.1fx\t%d\n", order, few, many, many/few, peakKiB>>10)
	}
	return table.Flush()
}
