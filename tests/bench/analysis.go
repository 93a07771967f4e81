package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"text/tabwriter"
	"time"

	"commlens/tests/testbed"
)

const analysisTitle = "Analysis: commlens waits"

func init() { sections = append(sections, section{analysisTitle, (*bench).analysis}) }

// analysisCost is the best of some runs of the tool on one trace.
type analysisCost struct {
	calls   uint64
	elapsed time.Duration
	peakKiB int64
}

// analysis prints how the cost of `commlens waits` grows with a trace's length.
func (b *bench) analysis() error {
	const ranks, shortSteps, growth, mostRounds = 2, 30_000, 10, 3
	program := filepath.Join(b.dir, "steps")
	if err := b.mpi.Compile(program, programPath("steps.c"), "-g", "-O2", "-Wall", "-Wextra", "-Werror"); err != nil {
		return err
	}
	steps := [2]int{shortSteps, growth * shortSteps}
	var runs [2]string
	var costs [2]analysisCost
	for i := range runs {
		var err error
		if runs[i], err = b.record(ranks, program, strconv.Itoa(steps[i])); err != nil {
			return err
		}
	}
	for round := range min(b.rounds, mostRounds) {
		for i, run := range runs {
			cost, err := analyse(run, uint64(ranks*steps[i]))
			if err != nil {
				return fmt.Errorf("%s: %w", analysisTitle, err)
			}
			if round > 0 {
				cost.elapsed, cost.peakKiB = min(cost.elapsed, costs[i].elapsed), min(cost.peakKiB, costs[i].peakKiB)
			}
			costs[i] = cost
		}
	}

	fmt.Printf("\n%s, on %d ranks, best of %d.\n\n", analysisTitle, ranks, min(b.rounds, mostRounds))
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "\tcalls\tseconds\tpeak MiB")
	for i, name := range []string{"Short trace", "Long trace"} {
		fmt.Fprintf(table, "%s\t%d\t%.2f\t%.1f\n", name, costs[i].calls, costs[i].elapsed.Seconds(), float64(costs[i].peakKiB)/1024)
	}
	short, long := costs[0], costs[1]
	fmt.Fprintf(table, "Ratio\t%.1fx\t%.1fx (target 12x)\t%.2fx (target 2x)\n", float64(long.calls)/float64(short.calls),
		long.elapsed.Seconds()/short.elapsed.Seconds(), float64(long.peakKiB)/float64(short.peakKiB))
	return table.Flush()
}

// record traces a program, and returns the folder that holds its run.
func (b *bench) record(ranks int, command ...string) (string, error) {
	dir, err := os.MkdirTemp(b.dir, "")
	if err != nil {
		return "", err
	}
	settings := append([]string{"LD_PRELOAD=" + testbed.Library()}, traced...)
	process, err := testbed.Start(dir, b.mpi.Environment(), 5*time.Minute, b.mpi.Launch(ranks, settings, command...)...)
	if err != nil {
		return "", err
	}
	outcome, err := process.Wait()
	if err == nil && outcome.Status != 0 {
		err = fmt.Errorf("%v ended with status %d\n%s", command, outcome.Status, outcome.Stderr)
	}
	return dir, err
}

// analyse times the tool, and makes sure that it matched every message.
func analyse(run string, messages uint64) (analysisCost, error) {
	command, start := exec.Command(testbed.Tool(), "waits", run, "--json"), time.Now()
	output, err := command.Output()
	if err != nil {
		return analysisCost{}, err
	}
	cost := analysisCost{elapsed: time.Since(start), peakKiB: command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss}
	var result struct {
		Messages, Unmatched uint64
		Calls               uint64 `json:"traced_calls"`
	}
	if err := json.Unmarshal(output, &result); err != nil {
		return cost, err
	}
	if cost.calls = result.Calls; result.Messages != messages || result.Unmatched != 0 {
		return cost, fmt.Errorf("it matched %d of %d messages, and left %d unmatched", result.Messages, messages, result.Unmatched)
	}
	return cost, nil
}
