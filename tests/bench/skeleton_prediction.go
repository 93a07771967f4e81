package main

import (
	"errors"
	"flag"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"commlens/tests/testbed"
)

const predictionTitle = "Skeleton: error of the prediction"

// subject is a program whose time is predicted.
type subject struct {
	name    string
	ranks   int
	example string   // its source, if it has to be compiled
	command []string // in which {mpi} stands for the name of an MPI
	only    string   // the one MPI that it is built for, if so
}

var subjects = []subject{
	{name: "LAMMPS", ranks: 2, only: testbed.OpenMPI, command: strings.Fields("lmp -in /usr/share/lammps/examples/melt/in.melt -log none")},
	{name: "halo", ranks: 2, example: "halo.c", command: []string{"2000"}},
	{name: "spmv", ranks: 2, example: "spmv.c", command: strings.Fields("1000 48 48 48")},
	{name: "slow", ranks: 2, example: "slow.c"},
}

var chosenSubjects = flag.String("skeleton-only", "", "a `regexp` that picks the programs whose time is predicted")

func init() {
	sections = append(sections, section{predictionTitle, (*bench).predictions})
	flag.Func("skeleton-program", "another program to predict, as `NAME=RANKS:COMMAND`, with {mpi} for the MPI's name; may be repeated", func(value string) error {
		parts := regexp.MustCompile(`^([^=]+)=([1-9]\d{0,3}):\s*(\S.*)$`).FindStringSubmatch(value)
		if parts == nil {
			return errors.New("expected NAME=RANKS:COMMAND")
		}
		ranks, err := strconv.Atoi(parts[2])
		subjects = append(subjects, subject{name: parts[1], ranks: ranks, command: strings.Fields(parts[3])})
		return err
	})
}

// setting is a way to run a program.
type setting struct {
	name   string
	mpi    *testbed.MPI
	launch func(ranks int, pairs, command []string) ([]string, error)
}

// predictor records under Open MPI with shared memory, and predicts for its settings.
type predictor struct {
	*bench
	settings []setting // the first is that of the recording
	clock    string
}

func (b *bench) predictions() error {
	const mostRounds = 5
	only, err := regexp.Compile(*chosenSubjects)
	if err != nil {
		return err
	}
	p := &predictor{bench: b, clock: filepath.Join(b.dir, "skeleton_clock.so")}
	if b.mpi.Family != testbed.OpenMPI {
		fmt.Printf("\n%s: skipped, since its settings need Open MPI.\n", predictionTitle)
		return nil
	}
	if text, err := exec.Command("cc", "-O2", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", "-o", p.clock, programPath("skeleton_clock.c"), "-ldl").CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, text)
	}
	p.addLocalSettings()
	if cluster, err := p.addLimitedLinks(); err != nil {
		fmt.Fprintln(os.Stderr, "no rate-limited links:", err)
	} else {
		defer cluster.Close()
	}

	rounds := min(b.rounds, mostRounds)
	fmt.Printf("\n%s at scale 10, recorded under %s with shared memory; medians of %d.\n\n", predictionTitle, b.mpi.Name, rounds)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "program\tranks\tsetting\tactual s\tfrom\tto\tpredicted s\terror\tskeleton s")
	var misses []float64
	for _, s := range subjects {
		if !only.MatchString(s.name) {
			continue
		}
		results, err := p.predict(s, rounds)
		if err != nil {
			return fmt.Errorf("%s, %s: %w", predictionTitle, s.name, err)
		}
		for i, r := range results {
			if len(r.actual) == 0 {
				continue
			}
			actual, predicted := quantile(r.actual, 0.5), quantile(r.predicted, 0.5)
			fmt.Fprintf(table, "%s\t%d\t%s\t%.3f\t%.3f\t%.3f\t%.3f\t%+.1f%%\t%.3f\n", s.name, s.ranks, p.settings[i].name,
				actual, slices.Min(r.actual), slices.Max(r.actual), predicted, 100*(predicted/actual-1), quantile(r.took, 0.5))
			misses = append(misses, 100*math.Abs(predicted/actual-1))
		}
	}
	if err := table.Flush(); err != nil || len(misses) == 0 {
		return err
	}
	sum := 0.0
	for _, miss := range misses {
		sum += miss
	}
	fmt.Printf("\nMean error %.1f%% (target 6%%), worst %.1f%% (target 15%%).\n", sum/float64(len(misses)), slices.Max(misses))
	return nil
}

func (p *predictor) addLocalSettings() {
	add := func(name string, mpi *testbed.MPI, before ...string) {
		p.settings = append(p.settings, setting{name, mpi, func(ranks int, pairs, command []string) ([]string, error) {
			return slices.Concat(before, mpi.Launch(ranks, pairs, command...)), nil
		}})
	}
	add("as recorded", p.mpi)
	for _, other := range testbed.Installed() {
		if other.Name == testbed.MPICH {
			add("MPICH", other)
		}
	}
	add("TCP", p.mpi, "env", "OMPI_MCA_btl=self,tcp", "OMPI_MCA_btl_tcp_if_include=lo")
	add("one core", p.mpi, "taskset", "-c", strconv.Itoa(p.cpu))
}

// addLimitedLinks adds a setting with half of the ranks on each of two hosts.
func (p *predictor) addLimitedLinks() (*testbed.Cluster, error) {
	dir, err := os.MkdirTemp(p.dir, "")
	if err != nil {
		return nil, err
	}
	cluster, err := testbed.StartCluster(dir, 2, 1)
	if err != nil {
		return nil, err
	}
	for _, link := range []string{"up0", "up1"} {
		line := cluster.Command(strings.Fields("tc qdisc add dev " + link + " root tbf rate 500mbit burst 32k limit 4m")...)
		if text, err := exec.Command(line[0], line[1:]...).CombinedOutput(); err != nil {
			cluster.Close()
			return nil, fmt.Errorf("%w: %s", err, text)
		}
	}
	p.settings = append(p.settings, setting{"500 Mbit/s", p.mpi, func(ranks int, pairs, command []string) ([]string, error) {
		var placement []string
		for rank := range ranks {
			placement = append(placement, cluster.Hosts[2*rank/ranks])
		}
		return cluster.Launch(p.mpi, placement, pairs, command...)
	}})
	return cluster, nil
}

// timings holds the seconds of each round in one setting.
type timings struct{ actual, predicted, took []float64 }

// predict records anew in each round, and runs the skeleton right after the
// program, so that a machine whose speed drifts treats both alike.
func (p *predictor) predict(s subject, rounds int) ([]timings, error) {
	commands, err := p.commands(s)
	if err != nil || commands[p.mpi] == nil {
		return nil, err
	}
	results := make([]timings, len(p.settings))
	for round := range rounds {
		fmt.Fprintf(os.Stderr, "%s: round %d of %d\n", s.name, round+1, rounds)
		dir, err := os.MkdirTemp(p.dir, "")
		if err != nil {
			return nil, err
		}
		source := filepath.Join(dir, "skeleton.c")
		if _, err := p.launch(p.settings[0], s.ranks, commands[p.mpi], "LD_PRELOAD="+testbed.Library(), "COMMLENS_TRACE=1", "COMMLENS_DIR="+dir); err != nil {
			return nil, err
		}
		if text, err := exec.Command(testbed.Tool(), "skeleton", dir, "--scale", "10", "-o", source).CombinedOutput(); err != nil {
			return nil, fmt.Errorf("%w\n%s", err, text)
		}
		for mpi := range commands {
			if err := mpi.Compile(filepath.Join(dir, mpi.Name), "-O2", source); err != nil {
				return nil, err
			}
		}
		for i, at := range p.settings {
			if i == 0 || commands[at.mpi] == nil {
				continue
			}
			actual, err := p.launch(at, s.ranks, commands[at.mpi], "LD_PRELOAD="+p.clock)
			if err != nil {
				return nil, err
			}
			skeleton, err := p.launch(at, s.ranks, []string{filepath.Join(dir, at.mpi.Name)}, "LD_PRELOAD="+p.clock)
			if err != nil {
				return nil, err
			}
			r := &results[i]
			r.actual, r.took = append(r.actual, greatest(actual, "elapsed_s")), append(r.took, greatest(skeleton, "elapsed_s"))
			r.predicted = append(r.predicted, greatest(skeleton, "predicted_s"))
		}
	}
	return results, nil
}

// commands returns a subject's command for each MPI that has it.
func (p *predictor) commands(s subject) (map[*testbed.MPI][]string, error) {
	commands := map[*testbed.MPI][]string{}
	for _, at := range p.settings {
		if commands[at.mpi] != nil || s.only != "" && s.only != at.mpi.Name {
			continue
		}
		command := slices.Clone(s.command)
		if s.example != "" {
			command = slices.Insert(command, 0, filepath.Join(p.dir, s.name+"."+at.mpi.Name))
			if err := at.mpi.Compile(command[0], filepath.Join(testbed.Root(), "examples", s.example), "-O2", "-I"+filepath.Join(testbed.Root(), "include")); err != nil {
				return nil, err
			}
		}
		program, err := exec.LookPath(strings.ReplaceAll(command[0], "{mpi}", at.mpi.Name))
		if err == nil {
			command[0], err = filepath.Abs(program)
		}
		if err != nil {
			fmt.Fprintf(os.Stderr, "%s is left out under %s: %v\n", s.name, at.mpi.Name, err)
			continue
		}
		commands[at.mpi] = command
	}
	return commands, nil
}

// launch runs a program in its own folder, where it may have input, and returns what it printed.
func (p *predictor) launch(at setting, ranks int, command []string, pairs ...string) (string, error) {
	line, err := at.launch(ranks, pairs, command)
	if err != nil {
		return "", err
	}
	process, err := testbed.Start(filepath.Dir(command[0]), at.mpi.Environment(), 2*time.Minute, line...)
	if err != nil {
		return "", err
	}
	outcome, err := succeeded(process)
	return outcome.Stdout + outcome.Stderr, err
}

// greatest returns the greatest number that follows a word in a text, or NaN.
func greatest(text, word string) float64 {
	most := math.NaN()
	for _, match := range regexp.MustCompile(word+` ([\d.]+)`).FindAllStringSubmatch(text, -1) {
		if value, err := strconv.ParseFloat(match[1], 64); err == nil && !(value <= most) {
			most = value
		}
	}
	return most
}
