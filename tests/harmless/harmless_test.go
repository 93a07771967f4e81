package harmless

import (
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"commlens/profiler/format"
	. "commlens/tests/internal/harness"
	"commlens/tests/testbed"
)

const habitsSource = "programs/habits.c"

// launchAlike is launchBoth for a job whose output must be the same too.
func launchAlike(t *testing.T, mpi *testbed.MPI, j Job) *Result {
	t.Helper()
	plain, r := LaunchBoth(t, mpi, j)
	if plain.Stdout == "" {
		t.Fatalf("the unprofiled job printed nothing\nstderr:\n%s", Tail(plain.Stderr))
	}
	if r.Stdout != plain.Stdout {
		got, want := strings.Split(r.Stdout, "\n"), strings.Split(plain.Stdout, "\n")
		only := func(these, others []string) []string {
			return slices.DeleteFunc(slices.Clone(these), func(line string) bool { return slices.Contains(others, line) })
		}
		t.Errorf("the output differs\nonly profiled: %q\nonly unprofiled: %q\nstderr:\n%s", only(got, want), only(want, got), Tail(r.Stderr))
	}
	return r
}

// wantUnprofiled checks that a job left no run, and that one line says why.
func wantUnprofiled(t *testing.T, r *Result, reason string) {
	t.Helper()
	WantText(t, r.Stderr, 1, "commlens: ")
	WantText(t, r.Stderr, 1, reason)
	if runs := RunsIn(r.Dir); len(runs) != 0 {
		t.Errorf("got the runs %v, want none", runs)
	}
}

func TestTheProcessLooksTheSame(t *testing.T) {
	ForEachLibrary(t, func(t *testing.T, mpi *testbed.MPI) {
		t.Parallel()
		r := launchAlike(t, mpi, Job{Ranks: 1, Command: []string{CompileEither(t, mpi, "programs/observer.c", "-lm")},
			// Each of the last three would end or disturb a Go program.
			Env: []string{"COMMLENS_SNAPSHOT=10ms", "GOMEMLIMIT=lots", "GODEBUG=cgocheck=2,gctrace=1,inittrace=1", "GOMAXPROCS=500"}})
		WantText(t, r.Stdout, 1, "after finalize: variable GOMEMLIMIT=lots\n")
		WantText(t, r.Stderr, 1, "\n")
		CheckWhole(t, r.Profiles(t)[0])
	})
}

func TestTheProgramsOwnHandlers(t *testing.T) {
	terminated := endedBy(syscall.SIGTERM)
	ForEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		program := Compile(t, mpi, "programs/handlers.c")
		for use, want := range map[string]format.End{
			"before": finalized, "after": finalized, "ignored": finalized, "chain": finalized, "recover": finalized,
			"sigwait": finalized, "timers": finalized,
			"reset-before": terminated, "reset-after": terminated, "exit": {Kind: format.EndExit, Code: 45},
			"restore": terminated,
		} {
			t.Run(use, func(t *testing.T) {
				t.Parallel()
				checkEnd(t, mpi, launchAlike(t, mpi, withoutLauncher(program, use)), want, 5)
			})
		}
	})
}

func TestAHandlerThatCallsMPI(t *testing.T) {
	ForEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		r := Run(t, mpi, Job{Ranks: 1, Command: []string{Compile(t, mpi, "programs/interrupted.c")}})
		WantText(t, r.Stdout, 1, "5000000\n")
		if end := r.Profiles(t)[0].End; end != finalized {
			t.Errorf("the profile ends with %+v", end)
		}
	})
}

func TestTheProgramsOwnHabits(t *testing.T) {
	ForEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		program := Compile(t, mpi, habitsSource)
		for _, habit := range []string{"children", "clearenv", "setuid", "no-descriptors", "broken-stderr", "closed-streams",
			"main-exits-before-init", "main-exits-after-init", "main-exits-after-finalize"} {
			t.Run(habit, func(t *testing.T) {
				t.Parallel()
				j := withoutLauncher("sh", "-c", `ulimit -n 256; exec "$@"`, "sh", program, habit)
				// The setting makes the profiler print. UCX's links in /proc end with main.
				j.Env = append(j.Env, "COMMLENS_DEPTH=wrong", "UCX_POSIX_USE_PROC_LINK=n")
				profile := checkEnd(t, mpi, launchAlike(t, mpi, j), finalized, 10)
				if count := CountOf(profile, "MPI_Comm_rank"); habit == "children" && count != 0 {
					t.Errorf("the rank has %d calls of its children", count)
				}
			})
		}
	})
}

func TestWeakSymbolsTellTheTruth(t *testing.T) {
	const source = "programs/weak_probe.c"
	WithOneMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		for _, protection := range []string{"relro", "norelro"} {
			r := launchAlike(t, mpi, Job{Command: []string{CompilePlain(t, "probe", "-fPIE", "-pie", "-Wl,-z,"+protection, source)}})
			WantText(t, r.Stdout, 1, "started 0, functions 0 0 0 0 0 0 0, table 0 0\n")
			WantText(t, r.Stderr, 0, "\n")
		}
	})
	ForEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		// The program has no MPI until it loads its plugin, as with mpi4py.
		plugin := Compile(t, mpi, "-shared", "-fPIC", "-DPLUGIN", "-Wl,--no-as-needed", source)
		r := launchAlike(t, mpi, Job{Command: []string{CompilePlain(t, "host", "-DHOST", source, "-ldl"), plugin}})
		WantText(t, r.Stdout, 1, "functions 1 1 ")
	})
}

func TestASanitizedProgramRuns(t *testing.T) {
	WithOneMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		program := Compile(t, mpi, "-fsanitize=address", "../programs/traced.c")
		r := Run(t, mpi, Job{Ranks: 1, Command: []string{program, "poll"}, Env: []string{"ASAN_OPTIONS=detect_leaks=0"}})
		CheckCalls(t, r.Report(t), map[string]Totals{"MPI_Iprobe": {100_000}})
	})
}

// This is how mpi4py's wheels choose an ABI, before they have loaded an MPI.
func TestTheProfilerIsNotTakenForAnMPI(t *testing.T) {
	WithOneMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		script := "import ctypes; print(hasattr(ctypes.CDLL(None), 'MPI_Get_version'))\nfrom mpi4py import MPI; MPI.Get_version()"
		r := Run(t, mpi, Job{Ranks: 1, Command: []string{PythonFor(t, mpi), "-c", script}})
		WantText(t, r.Stdout, 1, "False\n")
		if r.Report(t).Call("MPI_Get_version").Count == 0 {
			t.Error("MPI_Get_version was not counted")
		}
	})
}

func TestMPI4PyFindsTheSameFeatures(t *testing.T) {
	ForEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		script := filepath.Join(testbed.Root(), "tests", "harmless", "programs", "weak_features.py")
		r := launchAlike(t, mpi, Job{Ranks: 1, Command: []string{PythonFor(t, mpi), script}})
		WantText(t, r.Stdout, 1, "received 7\n")
		CheckCalls(t, r.Report(t), map[string]Totals{"MPI_Sendrecv": {1, 4, 4}, "MPI_Allreduce": {1, 4, 4}})
	})
}
