package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"commlens/tests/testbed"
)

const detoursTitle = "Detours: when the profiler stops its rank"

func init() { sections = append(sections, section{detoursTitle, (*bench).detours}) }

// logLength is how long each launch logs its detours.
const logLength = 4 * time.Second

// detour is a time in which a rank was stopped. Its start counts from a whole second.
type detour struct {
	start, length time.Duration
	own           bool // another thread of the rank's process ran in it
}

// detourLog is one rank's detours, in order.
type detourLog []detour

func (l detourLog) own() detourLog {
	return slices.DeleteFunc(slices.Clone(l), func(d detour) bool { return !d.own })
}

// strays counts the detours that begin over 20 ms after a moment that all ranks share.
// The model underrates those, so there should be none of the profiler's.
func strays(logs []detourLog) (count int) {
	for _, d := range slices.Concat(logs...) {
		if (d.start+time.Millisecond)%(125*time.Millisecond) > 21*time.Millisecond {
			count++
		}
	}
	return count
}

// stoppedAlone returns the time in which just one of two ranks was stopped.
func stoppedAlone(a, b detourLog) (alone time.Duration) {
	var edges []time.Duration
	for _, d := range slices.Concat(a, b) {
		edges = append(edges, d.start, d.start+d.length)
	}
	slices.Sort(edges)
	for i := 1; i < len(edges); i += 2 { // each edge changes the number that are stopped by one
		alone += edges[i] - edges[i-1]
	}
	return alone
}

// detourSetting is one line of the tables.
type detourSetting struct {
	name     string
	settings []string
	alone    [2][]float64 // in each launch, in percent: all detours, and the process's own
	logs     [2][]detourLog
}

func (b *bench) detours() error {
	program := filepath.Join(b.dir, "detours")
	if err := b.mpi.Compile(program, programPath("detours.c"), "-O2", "-g"); err != nil {
		return err
	}
	preload := "LD_PRELOAD=" + testbed.Library()
	settings := []*detourSetting{
		{name: unprofiled},
		{name: commlens, settings: []string{preload}},
		{name: "snapshots every 250 ms", settings: []string{preload, "COMMLENS_SNAPSHOT=250ms"}},
		{name: "traced", settings: append([]string{preload}, traced...)},
	}
	for range b.rounds {
		for _, s := range settings {
			if err := b.logDetours(program, s); err != nil {
				return fmt.Errorf("%s: %w", s.name, err)
			}
		}
	}

	fmt.Printf("\n%s.\nPercent of the time in which one of 2 ranks is stopped alone; medians of %d launches of %v.\n"+
		"The target is 0.03 more than unprofiled.\n\n", detoursTitle, b.rounds, logLength)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "\tall detours\tleast\tgreatest\tthose in which the rank's other threads ran\tof those, strays")
	for _, s := range settings {
		fmt.Fprintf(table, "%s\t%.3f\t%.3f\t%.3f\t%.3f\t%d of %d\n", s.name,
			quantile(s.alone[0], 0.5), slices.Min(s.alone[0]), slices.Max(s.alone[0]), quantile(s.alone[1], 0.5),
			strays(s.logs[1]), len(slices.Concat(s.logs[1]...)))
	}
	fmt.Fprint(table, "\nA model: percent of its time that a job loses to those detours, by its ranks.\n"+
		"The target is 1 more than unprofiled, at 100,000.\n\n")
	for kind, title := range []string{"all detours", "the rank's own"} {
		fmt.Fprint(table, title)
		for _, ranks := range modelledRanks {
			fmt.Fprintf(table, "\t%d", ranks)
		}
		for _, s := range settings {
			fmt.Fprint(table, "\n  ", s.name)
			for _, ranks := range modelledRanks {
				fmt.Fprintf(table, "\t%.2f", 100*modelLoss(s.logs[kind], ranks))
			}
		}
		fmt.Fprintln(table)
	}
	return table.Flush()
}

// logDetours runs two ranks, each with all its threads on a core of its own.
func (b *bench) logDetours(program string, s *detourSetting) error {
	dir, err := os.MkdirTemp(b.dir, "")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	cpus, err := testbed.AllowedCPUs()
	if err != nil || len(cpus) < 2 {
		return fmt.Errorf("two CPUs are needed, and these are allowed: %v (%w)", cpus, err)
	}
	bind := fmt.Sprintf(`exec taskset -c $((${OMPI_COMM_WORLD_RANK:-$PMI_RANK} ? %d : %d)) "$@"`, cpus[len(cpus)-1], cpus[0])
	command := slices.Concat([]string{"sh", "-c", bind, "sh", "env"}, s.settings, []string{program, strconv.Itoa(int(logLength.Seconds()))})
	process, err := startOn(b.mpi, dir, 2, time.Minute, command...)
	if err != nil {
		return err
	}
	if _, err := succeeded(process); err != nil {
		return err
	}
	var logs [2]detourLog
	for rank := range logs {
		if logs[rank], err = readDetours(filepath.Join(dir, fmt.Sprint("detours-", rank))); err != nil {
			return err
		}
	}
	for kind, pair := range [][2]detourLog{logs, {logs[0].own(), logs[1].own()}} {
		s.alone[kind] = append(s.alone[kind], 100*stoppedAlone(pair[0], pair[1]).Seconds()/logLength.Seconds())
		s.logs[kind] = append(s.logs[kind], pair[:]...)
	}
	if s.name == unprofiled {
		return nil
	}
	return checkRecorded(dir, "MPI_Isend")
}

func readDetours(path string) (log detourLog, err error) {
	text, err := os.ReadFile(path)
	for line := range strings.Lines(string(text)) {
		var d detour
		if _, err := fmt.Sscan(line, &d.start, &d.length, &d.own); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		log = append(log, d)
	}
	return log, err
}
