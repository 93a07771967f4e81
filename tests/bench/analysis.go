package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"text/tabwriter"

	"commlens/tests/testbed"
)

const analysisTitle = "Analysis: commlens waits"

func init() { sections = append(sections, section{analysisTitle, (*bench).analysis}) }

// analysis prints how the cost of `commlens waits` grows with a trace's length.
func (b *bench) analysis() error {
	const ranks, shortSteps, growth, maxRounds = 2, 30_000, 10, 3
	program := filepath.Join(b.dir, "steps")
	if err := b.mpi.Compile(program, programPath("steps.c"), "-g", "-O2", "-Wall", "-Wextra", "-Werror"); err != nil {
		return err
	}
	steps := [2]int{shortSteps, growth * shortSteps}
	var runs [2]string
	var costs [2]testbed.Cost
	var calls [2]uint64
	for i := range runs {
		var err error
		if runs[i], err = b.record(ranks, program, strconv.Itoa(steps[i])); err != nil {
			return err
		}
	}
	for range min(b.rounds, maxRounds) {
		for i, run := range runs {
			cost, count, err := analyse(run, uint64(ranks*steps[i]))
			if err != nil {
				return fmt.Errorf("%s: %w", analysisTitle, err)
			}
			costs[i], calls[i] = costs[i].Least(cost), count
		}
	}

	fmt.Printf("\n%s, on %d ranks, best of %d.\n\n", analysisTitle, ranks, min(b.rounds, maxRounds))
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "\tcalls\tseconds\tpeak MiB")
	for i, name := range []string{"Short trace", "Long trace"} {
		fmt.Fprintf(table, "%s\t%d\t%.2f\t%.1f\n", name, calls[i], costs[i].Elapsed.Seconds(), float64(costs[i].PeakKiB)/1024)
	}
	short, long := costs[0], costs[1]
	fmt.Fprintf(table, "Ratio\t%.1fx\t%.1fx (target 12x)\t%.2fx (target 2x)\n", float64(calls[1])/float64(calls[0]),
		long.Elapsed.Seconds()/short.Elapsed.Seconds(), float64(long.PeakKiB)/float64(short.PeakKiB))
	return table.Flush()
}

// record traces a program, and returns the folder that holds its run.
func (b *bench) record(ranks int, command ...string) (string, error) {
	dir, err := os.MkdirTemp(b.dir, "")
	if err != nil {
		return "", err
	}
	settings := append([]string{"LD_PRELOAD=" + testbed.Library()}, traced...)
	_, err = succeed(dir, b.mpi.Environment(), b.mpi.Launch(ranks, settings, command...)...)
	return dir, err
}

// analyse times the tool, and makes sure that it matched every message.
func analyse(run string, messages uint64) (cost testbed.Cost, calls uint64, err error) {
	outcome, cost, err := testbed.Measure(nil, testbed.Tool(), "waits", run, "--json")
	if err != nil {
		return cost, 0, err
	}
	var result struct {
		Messages, Unmatched uint64
		Calls               uint64 `json:"traced_calls"`
	}
	err = json.Unmarshal([]byte(outcome.Stdout), &result)
	if err == nil && (result.Messages != messages || result.Unmatched != 0) {
		err = fmt.Errorf("it matched %d of %d messages, and left %d unmatched", result.Messages, messages, result.Unmatched)
	}
	return cost, result.Calls, err
}
