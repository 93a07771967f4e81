package main

import (
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"text/tabwriter"

	"commlens/tests/analysis/planted"
	"commlens/tests/testbed"
)

const phasesTitle = "Clustering: commlens phases"

func init() { sections = append(sections, section{phasesTitle, (*bench).phases}) }

// The parameters that both sides get, on unweighted logarithms.
const eps, minPoints = "0.04", "20"

var plainDBSCAN = []string{"--eps", eps, "--min-points", minPoints, "--weights", "1,1", "--no-refine"}

// clustering is one file of bursts, with the least time and memory so far.
type clustering struct {
	path             string
	truth            []string
	automatic, plain testbed.Cost
}

// phases prints how the cost of `commlens phases` grows with the bursts, and
// how it compares with scikit-learn.
func (b *bench) phases() error {
	const short, long, maxRounds = 100_000, 1_000_000, 3
	rounds := min(b.rounds, maxRounds)
	fmt.Printf("\n%s, on five planted clusters, CSV reading included, best of %d.\n\n", phasesTitle, rounds)
	files, err := b.timeClusterings(rounds, short, long)
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "bursts\tno flags, s\tpeak MiB\tRand index\tone eps, s\tpeak MiB")
	for _, c := range files {
		labels, err := c.labels(nil, "phase")
		if err != nil {
			return err
		}
		fmt.Fprintf(table, "%d\t%.2f\t%d\t%.3f\t%.2f\t%d\n", len(c.truth), c.automatic.Elapsed.Seconds(), c.automatic.PeakKiB/1024,
			planted.RandIndex(labels[0], c.truth), c.plain.Elapsed.Seconds(), c.plain.PeakKiB/1024)
	}
	fmt.Fprintf(table, "Ratio\t%.1fx (target 15x)\t(target 1024)\t\t%.1fx (target 15x)\t(target 1024)\n",
		files[1].automatic.Elapsed.Seconds()/files[0].automatic.Elapsed.Seconds(), files[1].plain.Elapsed.Seconds()/files[0].plain.Elapsed.Seconds())
	if err := table.Flush(); err != nil {
		return err
	}
	return b.againstScikitLearn(rounds, long)
}

func (b *bench) plant(bursts int) (*clustering, error) {
	text, truth := planted.Elongated(1, bursts)
	c := &clustering{path: filepath.Join(b.dir, fmt.Sprint("bursts-", bursts, ".csv")), truth: truth}
	return c, os.WriteFile(c.path, []byte(text), 0o666)
}

func (b *bench) timeClusterings(rounds int, sizes ...int) ([]*clustering, error) {
	var files []*clustering
	for _, size := range sizes {
		c, err := b.plant(size)
		if err != nil {
			return nil, err
		}
		files = append(files, c)
	}
	for range rounds {
		for _, c := range files {
			if err := errors.Join(c.time(&c.automatic, nil), c.time(&c.plain, plainDBSCAN)); err != nil {
				return nil, err
			}
		}
	}
	return files, nil
}

func (c *clustering) run(flags ...string) (testbed.Outcome, testbed.Cost, error) {
	return testbed.Measure(nil, append([]string{testbed.Tool(), "phases", "--from-csv", c.path}, flags...)...)
}

func (c *clustering) time(best *testbed.Cost, flags []string) error {
	_, cost, err := c.run(flags...)
	*best = best.Least(cost)
	return err
}

func (c *clustering) labels(flags []string, columns ...string) ([][]string, error) {
	outcome, _, err := c.run(append([]string{"--csv", "-"}, flags...)...)
	if err != nil {
		return nil, err
	}
	return planted.Columns(strings.NewReader(outcome.Stdout), columns...)
}

// againstScikitLearn adds bursts until scikit-learn runs out of memory.
func (b *bench) againstScikitLearn(rounds, most int) error {
	const python, fewest = "/usr/bin/python3", 20_000
	if exec.Command(python, "-c", "import sklearn").Run() != nil {
		fmt.Println("\nscikit-learn is not installed, so there is no comparison with it.")
		return nil
	}
	fmt.Printf("\nscikit-learn's clustering alone, with eps %s, MinPoints %s and 4 GiB. Target: 10x at the largest size.\n\n", eps, minPoints)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "bursts\tscikit-learn, s\tone eps, s\tno flags, s\tcore points, all equal")
	for size := fewest; size <= most; size += size / 2 {
		files, err := b.timeClusterings(rounds, size)
		if err != nil {
			return err
		}
		c, theirs, seconds := files[0], filepath.Join(b.dir, "theirs.csv"), math.Inf(1)
		for range rounds {
			command := exec.Command(python, programPath("dbscan.py"), c.path, eps, minPoints, theirs)
			command.Env, command.Stderr = append(os.Environ(), "OPENBLAS_NUM_THREADS=1"), os.Stderr
			text, err := command.Output()
			if err != nil {
				return fmt.Errorf("scikit-learn on %d bursts: %w", size, err)
			}
			taken, err := strconv.ParseFloat(strings.TrimSpace(string(text)), 64)
			if err != nil {
				fmt.Fprintf(table, "%d\tout of memory\n", size)
				return table.Flush()
			}
			seconds = min(seconds, taken)
		}
		cores, err := c.compareCores(theirs)
		if err != nil {
			return err
		}
		plain, automatic := c.plain.Elapsed.Seconds(), c.automatic.Elapsed.Seconds()
		fmt.Fprintf(table, "%d\t%.2f\t%.3f (%.1fx)\t%.3f (%.1fx)\t%d\n", size, seconds, plain, seconds/plain, automatic, seconds/automatic, cores)
	}
	return table.Flush()
}

// compareCores counts the core points, which must be scikit-learn's, in its clusters.
func (c *clustering) compareCores(path string) (count int, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return 0, err
	}
	theirs := strings.Fields(string(text))[1:]
	own, err := c.labels(plainDBSCAN, "phase", "core")
	if err != nil {
		return 0, err
	}
	toTheirs, toOwn := map[string]string{}, map[string]string{}
	for i, cluster := range theirs {
		phase, core := own[0][i], own[1][i] == "true"
		if core && toTheirs[phase] == "" && toOwn[cluster] == "" {
			toTheirs[phase], toOwn[cluster] = cluster, phase
		}
		if core != (cluster != "-1") || core && toTheirs[phase] != cluster {
			return 0, fmt.Errorf("burst %d of %d is in phase %s (core: %t), and in scikit-learn's cluster %s", i, len(theirs), phase, core, cluster)
		} else if core {
			count++
		}
	}
	return count, nil
}
