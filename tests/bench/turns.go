package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"commlens/tests/testbed"
)

// turn is long enough for many of a profiler's batches, and short enough to fit
// between the disturbances of a shared machine.
const turn = 10 * time.Millisecond

// runner is one launch of a row's program, which runs when it is given a turn.
type runner struct {
	profiler     profiler
	dir          string
	process      *testbed.Process
	turns, times *os.File
	answers      *bufio.Reader
}

// measure launches a row once under each profiler, and lets the launches take
// turns. It returns the nanoseconds of a call in each, by the profiler's name.
func (b *bench) measure(r row) (times map[string]float64, err error) {
	program, err := b.compile(r)
	if err != nil {
		return nil, err
	}
	var runners []*runner
	defer func() {
		for _, run := range runners {
			err = errors.Join(err, run.finish(r.function))
		}
	}()
	for _, p := range b.profilers {
		if p.records(r) {
			run, err := b.startRunner(r, p, program)
			if err != nil {
				return nil, err
			}
			runners = append(runners, run)
		}
	}
	const warmUp = 3
	samples := map[string][]float64{}
	for i := range warmUp + max(int(b.duration/turn), 1) {
		for _, run := range runners {
			ns, err := run.take(turn)
			if err != nil {
				return nil, err
			}
			if i >= warmUp {
				samples[run.profiler.name] = append(samples[run.profiler.name], ns)
			}
		}
	}
	times = map[string]float64{}
	for name, values := range samples {
		times[name] = quantile(values, 0.25) // noise only adds
	}
	return times, nil
}

func (b *bench) startRunner(r row, p profiler, program string) (*runner, error) {
	dir, err := os.MkdirTemp(b.dir, "")
	if err != nil {
		return nil, err
	}
	run := &runner{profiler: p, dir: dir}
	if run.turns, err = makePipe(filepath.Join(dir, "turns")); err != nil {
		return nil, err
	}
	if run.times, err = makePipe(filepath.Join(dir, "times")); err != nil {
		return nil, err
	}
	run.answers = bufio.NewReader(run.times)
	command := slices.Concat(b.pinned(p.prefix(r)), []string{program}, strings.Fields(r.name))
	run.process, err = startOn(b.mpiFor(r), dir, 1, 2*time.Minute+20*b.duration, command...)
	return run, err
}

// makePipe opens both ends, so that neither side waits for the other to open.
func makePipe(path string) (*os.File, error) {
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		return nil, err
	}
	return os.OpenFile(path, os.O_RDWR, 0)
}

func (run *runner) take(length time.Duration) (ns float64, err error) {
	if _, err = fmt.Fprintln(run.turns, length.Seconds()); err == nil {
		err = run.times.SetReadDeadline(time.Now().Add(time.Minute))
	}
	if err == nil {
		_, err = fmt.Fscanln(run.answers, &ns)
	}
	return ns, err
}

func (run *runner) finish(function string) error {
	defer os.RemoveAll(run.dir)
	defer run.turns.Close()
	defer run.times.Close()
	_, err := fmt.Fprintln(run.turns, 0)
	outcome, failure := succeeded(run.process)
	if err = errors.Join(err, failure); err == nil && run.profiler.name == commlens {
		err = checkRecorded(run.dir, function)
	}
	if err != nil {
		return fmt.Errorf("under %s: %w\n%s", run.profiler.name, err, outcome.Stderr)
	}
	return nil
}

// checkRecorded makes sure that commlens was not fast because it stood aside.
func checkRecorded(dir, function string) error {
	report, err := exec.Command(testbed.Tool(), "report", dir, "--json").Output()
	if err != nil {
		return fmt.Errorf("no report: %w", err)
	}
	return checkWhole(report, function)
}

// checkWhole refuses the report of a run in which recording, or a trace, stopped early.
func checkWhole(text []byte, function string) error {
	var report struct {
		Ranks []struct{ End string }
		Gaps  []struct {
			Kind, Message string
			Partial       bool
		}
	}
	if err := json.Unmarshal(text, &report); err != nil {
		return err
	}
	for _, rank := range report.Ranks {
		if rank.End != "finalize" {
			return fmt.Errorf("a rank's profile ends with %q, not with finalize", rank.End)
		}
	}
	for _, gap := range report.Gaps {
		if gap.Partial || strings.HasPrefix(gap.Kind, "trace_") {
			return fmt.Errorf("not all was recorded: %s", gap.Message)
		}
	}
	if !strings.Contains(string(text), strconv.Quote(function)) {
		return fmt.Errorf("the report has no %s", function)
	}
	return nil
}
