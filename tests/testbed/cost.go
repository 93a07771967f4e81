package testbed

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"
)

// Cost is what one run of a command took.
type Cost struct {
	Elapsed, CPU time.Duration
	PeakKiB      int64
}

// Measure runs a command that must succeed, with the NAME=value pairs added to the
// environment. GNU time starts it, because Linux counts the peak memory of a parent
// as its child's: this process's own would be the least that is ever measured.
func Measure(pairs []string, command ...string) (Outcome, Cost, error) {
	const marker = "peak KiB: "
	var stdout, stderr strings.Builder
	timed := exec.Command("time", append([]string{"-f", marker + "%M"}, command...)...)
	timed.Env, timed.Stdout, timed.Stderr = append(os.Environ(), pairs...), &stdout, &stderr
	start := time.Now()
	err := timed.Run()
	elapsed := time.Since(start)
	complaints, figure, _ := strings.Cut(stderr.String(), marker)
	peak, figureErr := strconv.ParseInt(strings.TrimSpace(figure), 10, 64)
	if err := cmp.Or(err, figureErr); err != nil {
		return Outcome{}, Cost{}, fmt.Errorf("%v: %w\n%s", command, err, complaints)
	}
	cpu := timed.ProcessState.UserTime() + timed.ProcessState.SystemTime()
	return Outcome{Stdout: stdout.String(), Stderr: complaints}, Cost{elapsed, cpu, peak}, nil
}

// Least returns the lesser of each figure. The zero Cost stands for none yet.
func (c Cost) Least(other Cost) Cost {
	if c == (Cost{}) {
		return other
	}
	return Cost{min(c.Elapsed, other.Elapsed), min(c.CPU, other.CPU), min(c.PeakKiB, other.PeakKiB)}
}
