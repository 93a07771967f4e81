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

var (
	chosenSubjects = flag.String("skeleton-only", "", "a `regexp` that picks the programs whose time is predicted")
	cellTime       = flag.Duration("skeleton-time", 0, "after -rounds, repeat each prediction until it has taken this long")
)

// aligned gives a program's loops the same place in their cache lines under every
// MPI. Left to chance, one build of spmv computed 1.6 times as long as the other.
var aligned = []string{"-falign-functions=64", "-falign-loops=64"}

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

// predictor records under Open MPI with shared memory, and predicts for other settings.
type predictor struct {
	*bench
	recording setting
	settings  []setting
	clock     string
}

// forecast is a cell of the table: a program in a setting.
type forecast struct {
	subject
	at       setting
	commands map[*testbed.MPI][]string
	// The seconds of the program, of its prediction and of the skeleton, by round.
	actual, predicted, took []float64
	spent                   time.Duration
	err                     error
}

func (b *bench) predictions() error {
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

	var cells []*forecast
	for _, s := range subjects {
		if !only.MatchString(s.name) {
			continue
		}
		commands, err := p.commands(s)
		if err != nil {
			return fmt.Errorf("%s, %s: %w", predictionTitle, s.name, err)
		}
		for _, at := range p.settings {
			if commands[p.mpi] != nil && commands[at.mpi] != nil {
				cells = append(cells, &forecast{subject: s, at: at, commands: commands})
			}
		}
	}
	// The cells take turns, so that a bad minute costs each of them one round.
	for round, more := 0, true; more; round++ {
		more = false
		for _, f := range cells {
			if f.err == nil && (round < b.rounds || f.spent < *cellTime) {
				start := time.Now()
				f.err = p.predict(f)
				f.spent, more = f.spent+time.Since(start), true
			}
		}
	}
	fmt.Printf("\n%s at scale 10, recorded under %s with shared memory; medians.\n\n", predictionTitle, b.mpi.Name)
	return printForecasts(cells)
}

// printForecasts gives two errors: the median of each round's own, and that of the
// medians, which holds the machine's drift between rounds as well.
func printForecasts(cells []*forecast) (err error) {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "program\tranks\tsetting\trounds\tactual s\tfrom\tto\tpredicted s\terror\tquartiles\terror of the medians\tskeleton s")
	var sum, worst [2]float64
	count := 0.0
	for _, f := range cells {
		if f.err != nil {
			err = errors.Join(err, fmt.Errorf("%s, %s, %s: %w", predictionTitle, f.name, f.at.name, f.err))
			continue
		}
		var each []float64
		for round, actual := range f.actual {
			each = append(each, 100*(f.predicted[round]/actual-1))
		}
		actual, predicted := quantile(f.actual, 0.5), quantile(f.predicted, 0.5)
		misses := [2]float64{quantile(each, 0.5), 100 * (predicted/actual - 1)}
		fmt.Fprintf(table, "%s\t%d\t%s\t%d\t%.3f\t%.3f\t%.3f\t%.3f\t%+.1f%%\t%+.0f %+.0f\t%+.1f%%\t%.3f\n", f.name, f.ranks, f.at.name, len(each),
			actual, slices.Min(f.actual), slices.Max(f.actual), predicted, misses[0], quantile(each, 0.25), quantile(each, 0.75), misses[1], quantile(f.took, 0.5))
		for i, miss := range misses {
			sum[i], worst[i] = sum[i]+math.Abs(miss), max(worst[i], math.Abs(miss))
		}
		count++
	}
	if err = errors.Join(err, table.Flush()); count > 0 {
		fmt.Printf("\nMean error %.1f%% (target 6%%), worst %.1f%% (target 15%%). Of the medians: %.1f%% and %.1f%%.\n", sum[0]/count, worst[0], sum[1]/count, worst[1])
	}
	return err
}

func (p *predictor) addLocalSettings() {
	local := func(name string, mpi *testbed.MPI, before ...string) setting {
		return setting{name, mpi, func(ranks int, pairs, command []string) ([]string, error) {
			return slices.Concat(before, mpi.Launch(ranks, pairs, command...)), nil
		}}
	}
	p.recording = local("as recorded", p.mpi)
	for _, other := range testbed.Installed() {
		if other.Name == testbed.MPICH {
			p.settings = append(p.settings, local("MPICH", other))
		}
	}
	p.settings = append(p.settings,
		local("TCP", p.mpi, "env", "OMPI_MCA_btl=self,tcp", "OMPI_MCA_btl_tcp_if_include=lo"),
		local("one core", p.mpi, "taskset", "-c", strconv.Itoa(p.cpu)))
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

// predict adds a round. The program runs right after its recording, and the skeleton
// right after that, so that a machine whose speed drifts treats all three alike.
func (p *predictor) predict(f *forecast) error {
	dir, err := os.MkdirTemp(p.dir, "")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if _, err := p.launch(p.recording, f.ranks, f.commands[p.mpi], "LD_PRELOAD="+testbed.Library(), "COMMLENS_TRACE=1", "COMMLENS_DIR="+dir); err != nil {
		return err
	}
	ofProgram, err := p.launch(f.at, f.ranks, f.commands[f.at.mpi], "LD_PRELOAD="+p.clock)
	if err != nil {
		return err
	}
	skeleton := filepath.Join(dir, "skeleton")
	if text, err := exec.Command(testbed.Tool(), "skeleton", dir, "--scale", "10", "-o", skeleton+".c").CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, text)
	}
	if err := f.at.mpi.Compile(skeleton, "-O2", skeleton+".c"); err != nil {
		return err
	}
	ofSkeleton, err := p.launch(f.at, f.ranks, []string{skeleton}, "LD_PRELOAD="+p.clock)
	if err != nil {
		return err
	}
	actual, predicted, took := greatest(ofProgram, "elapsed_s"), greatest(ofSkeleton, "predicted_s"), greatest(ofSkeleton, "elapsed_s")
	if math.IsNaN(actual + predicted + took) {
		return fmt.Errorf("a time is missing from\n%s%s", ofProgram, ofSkeleton)
	}
	f.actual, f.predicted, f.took = append(f.actual, actual), append(f.predicted, predicted), append(f.took, took)
	fmt.Fprintf(os.Stderr, "%s, %s, round %d: %.4f s, predicted %.4f s\n", f.name, f.at.name, len(f.actual), actual, predicted)
	return nil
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
			arguments := []string{filepath.Join(testbed.Root(), "examples", s.example), "-O2", "-I" + filepath.Join(testbed.Root(), "include")}
			if err := at.mpi.Compile(command[0], append(arguments, aligned...)...); err != nil {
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
