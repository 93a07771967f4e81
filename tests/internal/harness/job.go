package harness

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

// The flags of every package of end-to-end tests.
var (
	jobLimit    = flag.Duration("job-limit", time.Minute, "the time limit of a launch that sets none")
	Seeds       = flag.Uint64("seeds", 4, "how many random programs a test runs")
	KeepSources = flag.String("keep-sources", "", "a `folder` in which TestRandomPrograms leaves its programs")
)

// Job describes one launch. By default it is profiled, through LD_PRELOAD in
// the ranks, and its run lands in its working directory.
type Job struct {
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

// RunningJob is a job in the background. It is killed when its test ends.
type RunningJob struct {
	*testbed.Process
	Dir string
}

// Result is a job that has ended.
type Result struct {
	testbed.Outcome
	Dir string // where its runs are looked for
}

// Start launches a job in the background.
func Start(t *testing.T, mpi *testbed.MPI, j Job) *RunningJob {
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
	temporary, err := os.MkdirTemp(Scratch, "")
	Check(t, err)
	environment, command := append(mpi.Environment(), "TMPDIR="+temporary), j.Command
	if j.Ranks > 0 {
		command = mpi.Launch(j.Ranks, pairs, slices.Concat(j.Options, j.Command)...)
	} else {
		environment = append(environment, pairs...)
	}
	process, err := testbed.Start(j.Dir, environment, cmp.Or(j.Limit, *jobLimit), command...)
	Check(t, err)
	t.Cleanup(process.Kill)
	return &RunningJob{process, j.Dir}
}

func isPreload(pair string) bool { return strings.HasPrefix(pair, "LD_PRELOAD=") }

// Finish waits for the job, whatever its exit status. Its time limit is fatal.
func (r *RunningJob) Finish(t *testing.T) *Result {
	t.Helper()
	outcome, err := r.Wait()
	if err != nil {
		t.Fatalf("%v\nstdout:\n%s\nstderr:\n%s", err, Tail(outcome.Stdout), Tail(outcome.Stderr))
	}
	return &Result{outcome, r.Dir}
}

// Await waits until done holds while the job runs.
func (r *RunningJob) Await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		over := r.Ended() || time.Now().After(deadline)
		if done() {
			return
		}
		if over {
			t.Fatalf("gave up waiting for %s\nstdout:\n%s\nstderr:\n%s", what, Tail(r.Stdout()), Tail(r.Stderr()))
		}
	}
}

// Launch runs a job to its end, whatever its exit status.
func Launch(t *testing.T, mpi *testbed.MPI, j Job) *Result {
	t.Helper()
	return Start(t, mpi, j).Finish(t)
}

// Run runs a job that must succeed.
func Run(t *testing.T, mpi *testbed.MPI, j Job) *Result {
	t.Helper()
	r := Launch(t, mpi, j)
	if r.Status != 0 {
		t.Fatalf("%v ended with status %d\nstdout:\n%s\nstderr:\n%s", j.Command, r.Status, Tail(r.Stdout), Tail(r.Stderr))
	}
	return r
}

// Tracing is the setting that asks for a trace.
const Tracing = "COMMLENS_TRACE=1"

// RunTraced runs a job that must succeed, with a trace.
func RunTraced(t *testing.T, mpi *testbed.MPI, ranks int, command ...string) *Result {
	t.Helper()
	return Run(t, mpi, Job{Ranks: ranks, Command: command, Env: []string{Tracing}})
}

// StartCluster builds hosts from namespaces, until the test ends.
func StartCluster(t *testing.T, leaves, hostsPerLeaf int) *testbed.Cluster {
	t.Helper()
	dir, err := os.MkdirTemp(Scratch, "")
	Check(t, err)
	cluster, err := testbed.StartCluster(dir, leaves, hostsPerLeaf)
	if errors.Is(err, testbed.ErrNoNamespaces) {
		Missing(t, "%v", err)
	}
	Check(t, err)
	t.Cleanup(cluster.Close)
	return cluster
}

// RunCommand runs a command that is no MPI job, whatever its exit status.
func RunCommand(t *testing.T, command ...string) testbed.Outcome {
	t.Helper()
	process, err := testbed.Start(testbed.Root(), nil, 2*time.Minute, command...)
	Check(t, err)
	outcome, err := process.Wait()
	Check(t, err)
	return outcome
}

// OutputOf returns the stdout of a command that must succeed.
func OutputOf(t *testing.T, command ...string) string {
	t.Helper()
	outcome := RunCommand(t, command...)
	if outcome.Status != 0 {
		t.Fatalf("%v ended with status %d\n%s", command, outcome.Status, Tail(outcome.Stdout+outcome.Stderr))
	}
	return outcome.Stdout
}

func Tail(text string) string { return text[max(0, len(text)-4000):] }
