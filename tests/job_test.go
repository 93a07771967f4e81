package tests

import (
	"cmp"
	"errors"
	"flag"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"commlens/tests/testbed"
)

var jobLimit = flag.Duration("job-limit", time.Minute, "the time limit of a launch that sets none")

// job describes one launch. By default it is profiled, through LD_PRELOAD in
// the ranks, and its run lands in its working directory.
type job struct {
	// Ranks is the number of copies. With 0 there is no launcher: Command runs
	// as it is, and may hold its own, from mpi.Launch.
	Ranks      int
	Command    []string
	Options    []string      // for the launcher
	Env        []string      // NAME=value pairs for the ranks; LD_PRELOAD replaces the default
	Unprofiled bool          // preload nothing
	Dir        string        // the working directory; default a new one
	Limit      time.Duration // default -job-limit
}

// running is a job in the background. It is killed when its test ends.
type running struct {
	*testbed.Process
	Dir string
}

// result is a job that has ended.
type result struct {
	testbed.Outcome
	Dir string // where its runs are looked for
}

// start launches a job in the background.
func start(t *testing.T, mpi *testbed.MPI, j job) *running {
	t.Helper()
	if j.Dir == "" {
		j.Dir = t.TempDir()
	}
	pairs := j.Env
	if !j.Unprofiled && !slices.ContainsFunc(pairs, isPreload) {
		if _, err := os.Stat(testbed.Library()); err != nil {
			t.Fatalf("%v: run make first, or set %s", err, testbed.BuildVariable)
		}
		pairs = append([]string{"LD_PRELOAD=" + testbed.Library()}, pairs...)
	}
	// Launchers keep sockets in TMPDIR, so its path must be short.
	temporary, err := os.MkdirTemp(scratch, "")
	check(t, err)
	environment, command := append(mpi.Environment(), "TMPDIR="+temporary), j.Command
	if j.Ranks > 0 {
		command = mpi.Launch(j.Ranks, pairs, slices.Concat(j.Options, j.Command)...)
	} else {
		environment = append(environment, pairs...)
	}
	process, err := testbed.Start(j.Dir, environment, cmp.Or(j.Limit, *jobLimit), command...)
	check(t, err)
	t.Cleanup(process.Kill)
	return &running{process, j.Dir}
}

func isPreload(pair string) bool { return strings.HasPrefix(pair, "LD_PRELOAD=") }

// wait waits for the job, whatever its exit status. Its time limit is fatal.
func (r *running) wait(t *testing.T) *result {
	t.Helper()
	outcome, err := r.Wait()
	if err != nil {
		t.Fatalf("%v\nstdout:\n%s\nstderr:\n%s", err, tail(outcome.Stdout), tail(outcome.Stderr))
	}
	return &result{outcome, r.Dir}
}

// await waits until done holds while the job runs.
func (r *running) await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		over := r.Ended() || time.Now().After(deadline)
		if done() {
			return
		}
		if over {
			t.Fatalf("gave up waiting for %s\nstdout:\n%s\nstderr:\n%s", what, tail(r.Stdout()), tail(r.Stderr()))
		}
	}
}

// launch runs a job to its end, whatever its exit status.
func launch(t *testing.T, mpi *testbed.MPI, j job) *result {
	t.Helper()
	return start(t, mpi, j).wait(t)
}

// run runs a job that must succeed.
func run(t *testing.T, mpi *testbed.MPI, j job) *result {
	t.Helper()
	r := launch(t, mpi, j)
	if r.Status != 0 {
		t.Fatalf("%v ended with status %d\nstdout:\n%s\nstderr:\n%s", j.Command, r.Status, tail(r.Stdout), tail(r.Stderr))
	}
	return r
}

// startCluster builds a cluster that lasts as long as the test.
const tracing = "COMMLENS_TRACE=1"

// runTraced runs a job that must succeed, with a trace.
func runTraced(t *testing.T, mpi *testbed.MPI, ranks int, command ...string) *result {
	t.Helper()
	return run(t, mpi, job{Ranks: ranks, Command: command, Env: []string{tracing}})
}

// startCluster builds hosts from namespaces, until the test ends.
func startCluster(t *testing.T, leaves, hostsPerLeaf int) *testbed.Cluster {
	t.Helper()
	dir, err := os.MkdirTemp(scratch, "")
	check(t, err)
	cluster, err := testbed.StartCluster(dir, leaves, hostsPerLeaf)
	if errors.Is(err, testbed.ErrNoNamespaces) {
		missing(t, "%v", err)
	}
	check(t, err)
	t.Cleanup(cluster.Close)
	return cluster
}

// runCommand runs a command that is no MPI job, whatever its exit status.
func runCommand(t *testing.T, command ...string) testbed.Outcome {
	t.Helper()
	process, err := testbed.Start(testbed.Root(), nil, 2*time.Minute, command...)
	check(t, err)
	outcome, err := process.Wait()
	check(t, err)
	return outcome
}

// outputOf returns the stdout of a command that must succeed.
func outputOf(t *testing.T, command ...string) string {
	t.Helper()
	outcome := runCommand(t, command...)
	if outcome.Status != 0 {
		t.Fatalf("%v ended with status %d\n%s", command, outcome.Status, tail(outcome.Stdout+outcome.Stderr))
	}
	return outcome.Stdout
}

func tail(text string) string { return text[max(0, len(text)-4000):] }
