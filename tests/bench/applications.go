package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"text/tabwriter"

	"golang.org/x/sync/errgroup"

	"commlens/tests/testbed"
)

const applicationsTitle = "Applications: CPU time added to LAMMPS and HPCC"

func init() { sections = append(sections, section{applicationsTitle, (*bench).applications}) }

// application is one of Debian's programs, with one of its sample inputs.
type application struct {
	name, sample, input string
	changes             map[string]string // to the sample, from a regexp to its replacement
	command             []string
}

func melt(steps string) application {
	return application{"LAMMPS, " + steps + " steps", "/usr/share/lammps/examples/melt/in.melt", "in.melt",
		map[string]string{`(?m)^run\s+\d+`: "run " + steps}, []string{"lmp", "-in", "in.melt", "-log", "none", "-screen", "none"}}
}

// Two lengths of one job tell the fixed cost from the running one.
var applications = []application{
	melt("1500"),
	melt("7500"),
	{"HPCC", "/usr/share/doc/hpcc/examples/_hpccinf.txt", "hpccinf.txt",
		map[string]string{`(?m)^\d+\s+Ps`: "1 Ps"}, []string{"hpcc"}},
}

// applications prints the CPU time that each profiler adds to real programs.
func (b *bench) applications() error {
	const launchesPerRound = 4
	if _, err := b.compile(footprintRow); err != nil {
		return err
	}
	// A tracer's writing would go on in the others' turns.
	profilers := slices.DeleteFunc(slices.Clone(b.profilers), func(p profiler) bool { return p.name == ezTrace || !p.records(footprintRow) })
	fmt.Printf("\n%s.\nOn 2 ranks; medians of %d launches, with 95%% intervals. The targets are 1%% for LAMMPS and 12%% for HPCC.\n\n", applicationsTitle, launchesPerRound*b.rounds)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprint(table, "\tCPU seconds\tcalls")
	for _, p := range profilers[1:] {
		fmt.Fprintf(table, "\t%% added by %s", p.name)
	}
	fmt.Fprintln(table, "\t% by the profile's own account")
	for _, a := range applications {
		input, err := os.ReadFile(a.sample)
		if err != nil || b.mpi.Family != testbed.OpenMPI || b.mpi.Prefix != "" {
			fmt.Fprintf(table, "%s\tleft out: it needs Debian's package and Open MPI\n", a.name)
			continue
		}
		for pattern, replacement := range a.changes {
			input = regexp.MustCompile(pattern).ReplaceAll(input, []byte(replacement))
		}
		var plain, accounted []float64
		added := make([][]float64, len(profilers))
		var own ownAccount
		for launch := range launchesPerRound * b.rounds {
			cpu := make([]float64, len(profilers))
			var group errgroup.Group
			for i, p := range profilers {
				group.Go(func() (err error) {
					cpu[i], err = b.runApplication(a, input, share{(i + launch) % len(profilers), len(profilers)}, p, &own)
					return err
				})
			}
			if err := group.Wait(); err != nil {
				return err
			}
			for i := range profilers {
				added[i] = append(added[i], 100*(cpu[i]/cpu[0]-1))
			}
			plain, accounted = append(plain, cpu[0]), append(accounted, 100*own.seconds/cpu[0])
		}
		fmt.Fprintf(table, "%s\t%.2f\t%d", a.name, quantile(plain, 0.5), own.calls)
		for _, shares := range append(added[1:], accounted) {
			fmt.Fprint(table, "\t", medianWithInterval(shares))
		}
		fmt.Fprintln(table)
	}
	return table.Flush()
}

// ownAccount is what a run's report says of the profiler's cost.
type ownAccount struct {
	seconds float64
	calls   uint64
}

// runApplication runs in turns with the other profilers' launches, so that all meet
// the same moods of the machine.
func (b *bench) runApplication(a application, input []byte, in share, p profiler, own *ownAccount) (cpuSeconds float64, err error) {
	dir, err := os.MkdirTemp(b.dir, "")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(dir)
	if err := os.WriteFile(filepath.Join(dir, a.input), input, 0o600); err != nil {
		return 0, err
	}
	taken, err := b.watch(dir, 2, in, p, "MPI_Bcast", slices.Concat([]string{"env"}, p.prefix(footprintRow), a.command))
	if err == nil && p.name == commlens {
		*own, err = readOwnAccount(dir)
	}
	return taken.cpuSeconds, err
}

func readOwnAccount(run string) (own ownAccount, err error) {
	text, err := exec.Command(testbed.Tool(), "report", run, "--json").Output()
	if err != nil {
		return own, err
	}
	var report struct {
		Calls []struct{ Count uint64 }
		Ranks []struct {
			Cost float64 `json:"cost_s"`
		}
	}
	err = json.Unmarshal(text, &report)
	for _, call := range report.Calls {
		own.calls += call.Count
	}
	for _, rank := range report.Ranks {
		own.seconds += rank.Cost
	}
	return own, err
}
