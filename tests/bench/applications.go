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

var applications = []application{
	{"LAMMPS", "/usr/share/lammps/examples/melt/in.melt", "in.melt",
		map[string]string{`(?m)^run\s+\d+`: "run 1500"}, []string{"lmp", "-in", "in.melt", "-log", "none", "-screen", "none"}},
	{"HPCC", "/usr/share/doc/hpcc/examples/_hpccinf.txt", "hpccinf.txt",
		map[string]string{`(?m)^\d+\s+Ps`: "1 Ps"}, []string{"hpcc"}},
}

// applications prints the CPU time that commlens adds to real programs.
func (b *bench) applications() error {
	const pairsPerRound = 4
	fmt.Printf("\n%s.\nOn 2 ranks; medians of %d pairs of launches, with 95%% intervals. The target is 1%%.\n\n", applicationsTitle, pairsPerRound*b.rounds)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "\tCPU seconds\tcalls\t% added\t% by the profile's own account")
	for _, a := range applications {
		input, err := os.ReadFile(a.sample)
		if err != nil || b.mpi.Family != testbed.OpenMPI || b.mpi.Prefix != "" {
			fmt.Fprintf(table, "%s\tleft out: it needs Debian's package and Open MPI\n", a.name)
			continue
		}
		for pattern, replacement := range a.changes {
			input = regexp.MustCompile(pattern).ReplaceAll(input, []byte(replacement))
		}
		var plain, added, accounted []float64
		var own ownAccount
		for pair := range pairsPerRound * b.rounds {
			cpu := map[string]float64{}
			order := []profiler{b.profilers[0], b.profilers[2]}
			if pair%2 == 1 {
				slices.Reverse(order)
			}
			for _, p := range order {
				if cpu[p.name], err = b.runApplication(a, input, p, &own); err != nil {
					return err
				}
			}
			plain, added = append(plain, cpu[unprofiled]), append(added, 100*(cpu[commlens]/cpu[unprofiled]-1))
			accounted = append(accounted, 100*own.seconds/cpu[unprofiled])
		}
		fmt.Fprintf(table, "%s\t%.2f\t%d\t%s\t%s\n", a.name, quantile(plain, 0.5), own.calls, medianWithInterval(added), medianWithInterval(accounted))
	}
	return table.Flush()
}

// ownAccount is what a run's report says of the profiler's cost.
type ownAccount struct {
	seconds float64
	calls   uint64
}

func (b *bench) runApplication(a application, input []byte, p profiler, own *ownAccount) (cpuSeconds float64, err error) {
	dir, err := os.MkdirTemp(b.dir, "")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(dir)
	if err := os.WriteFile(filepath.Join(dir, a.input), input, 0o600); err != nil {
		return 0, err
	}
	taken, err := b.watch(dir, 2, p, "MPI_Bcast", slices.Concat([]string{"env"}, p.prefix(row{}), a.command))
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
