package tests

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"commlens/profiler/format"
	"commlens/tests/testbed"
)

const endingsSource = "programs/endings.c"

var finalized = format.End{Kind: format.EndFinalize}

func endedBy(signal syscall.Signal) format.End {
	return format.End{Kind: format.EndSignal, Code: int(signal)}
}

// withoutLauncher lets a test see how the rank's own process ends. Open MPI 4
// would still start a daemon.
func withoutLauncher(command ...string) job {
	return job{Command: command, Env: []string{"OMPI_MCA_ess_singleton_isolated=1"}}
}

// launchBoth runs a job without the profiler and with it, and checks that the
// exit status is the same.
func launchBoth(t *testing.T, mpi *testbed.MPI, j job) (plain, profiled *result) {
	t.Helper()
	unprofiled := j
	unprofiled.Unprofiled = true
	first, second := start(t, mpi, unprofiled), start(t, mpi, j)
	plain, profiled = first.wait(t), second.wait(t)
	if profiled.Status != plain.Status {
		t.Errorf("got the status %d, want %d as unprofiled\nstderr:\n%s\nunprofiled:\n%s",
			profiled.Status, plain.Status, tail(profiled.Stderr), tail(plain.Stderr))
	}
	return plain, profiled
}

// checkEnd checks how rank 0 ended, and after how many barriers.
func checkEnd(t *testing.T, mpi *testbed.MPI, r *result, want format.End, barriers uint64) *format.Profile {
	t.Helper()
	profiles := profilesIn(t, r.runDir(t))
	if len(profiles) == 0 || profiles[0].Rank != 0 {
		t.Fatalf("rank 0 left no profile\nstderr:\n%s", tail(r.Stderr))
	}
	if got := countOf(profiles[0], barrierOf(mpi)); profiles[0].End != want || got != barriers {
		t.Errorf("got the end %+v after %d barriers, want %+v after %d\nstderr:\n%s", profiles[0].End, got, want, barriers, tail(r.Stderr))
	}
	return profiles[0]
}

func TestEndingsOfAProcess(t *testing.T) {
	endings := map[string]format.End{
		"return": {Kind: format.EndExit}, "exit": {Kind: format.EndExit, Code: 3}, "_exit": {Kind: format.EndExit, Code: 4},
		"quick_exit": {Kind: format.EndExit, Code: 5}, "abort": {Kind: format.EndAbort, Code: 7},
		"assert": endedBy(syscall.SIGABRT), "segfault": endedBy(syscall.SIGSEGV), "thread-segfault": endedBy(syscall.SIGSEGV),
		"atexit": finalized, "destructor": finalized, "segfault-after-finalize": finalized,
	}
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGXCPU, syscall.SIGUSR2, syscall.SIGPIPE,
		syscall.SIGPROF, syscall.SIGPWR, 40} {
		endings[fmt.Sprint(int(signal))] = endedBy(signal)
	}
	forEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		program := compile(t, mpi, endingsSource)
		for ending, want := range endings {
			t.Run(ending, func(t *testing.T) {
				t.Parallel()
				_, r := launchBoth(t, mpi, withoutLauncher(program, ending))
				checkEnd(t, mpi, r, want, 5)
			})
		}
	})
}

func TestEndingsOfAJob(t *testing.T) {
	forEachLibrary(t, func(t *testing.T, mpi *testbed.MPI) {
		endings := map[string]format.End{"abort": {Kind: format.EndAbort, Code: 7}, "segfault": endedBy(syscall.SIGSEGV)}
		if mpi.SHMEM {
			endings["start_pes"] = finalized
		}
		for ending, want := range endings {
			t.Run(ending, func(t *testing.T) {
				t.Parallel()
				_, r := launchBoth(t, mpi, job{Ranks: 2, Command: []string{compileEither(t, mpi, endingsSource), ending}})
				checkEnd(t, mpi, r, want, 5)
				report := r.report(t)
				isPartial := len(report.Findings) > 0 && report.Findings[0].Kind == "partial"
				if report.Ranks[0].End != want.Kind || isPartial != (want != finalized) {
					t.Errorf("the report has the ranks %+v and the findings %+v", report.Ranks, report.Findings)
				}
			})
		}
	})
}

// A rank of several pauses after its last save. Neither its other threads nor a
// snapshot may use that time to change how it ended.
func TestTheFirstEndingStands(t *testing.T) {
	withLibrary(t, testbed.MPICH, func(t *testing.T, mpi *testbed.MPI) {
		program := compile(t, mpi, endingsSource)
		for ending, want := range map[string]format.End{
			"exit-then-segfault": {Kind: format.EndExit, Code: 3},
			"signal-then-exit":   endedBy(syscall.SIGUSR2),
		} {
			t.Run(ending, func(t *testing.T) {
				// A shell reports the rank's own status, which the launcher would blur.
				command := []string{"sh", "-c", `"$@"; echo "status $?."; kill -KILL $$`, "sh", program, ending}
				r := launch(t, mpi, job{Ranks: 2, Command: command, Env: []string{"COMMLENS_SNAPSHOT=20ms"}})
				status := want.Code
				if want.Kind == format.EndSignal {
					status += 128
				}
				wantText(t, r.Stdout, 1, fmt.Sprintf("status %d.", status))
				checkEnd(t, mpi, r, want, 5)
			})
		}
	})
}

func TestFatalMPIError(t *testing.T) {
	forEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		t.Parallel()
		j := job{Ranks: 2, Command: []string{compile(t, mpi, endingsSource), "error"}}
		plain, r := launchBoth(t, mpi, j)
		want := format.End{Kind: format.EndExit, Code: plain.Status}
		if saved := profilesIn(t, r.runDir(t)); mpi.Family == testbed.OpenMPI && len(saved) > 0 && saved[0].End.Kind == format.EndSignal {
			want = endedBy(syscall.SIGTERM) // the launcher can be quicker than the rank's own exit
		}
		profile := checkEnd(t, mpi, r, want, 5)
		if call := callInFlight(profile); call != "MPI_Comm_call_errhandler" {
			t.Errorf("got %q in flight, want the call that failed", call)
		}
	})
}

// When MPICH itself finds the error, Hydra kills even the failing rank at once.
func TestRanksKilledUnsavedAreExplained(t *testing.T) {
	withLibrary(t, testbed.MPICH, func(t *testing.T, mpi *testbed.MPI) {
		_, r := launchBoth(t, mpi, job{Ranks: 2, Command: []string{compile(t, mpi, endingsSource), "truncation"}, Env: []string{"COMMLENS_SNAPSHOT=off"}})
		wantText(t, runCommand(t, testbed.Tool(), "report", r.Dir).Stderr, 1, "were killed before they could")
	})
}

func callInFlight(profile *format.Profile) string {
	if len(profile.Threads) == 0 || profile.Threads[0].InFlight == nil {
		return ""
	}
	return profile.Functions[profile.Sites[profile.Threads[0].InFlight.Site].Function].Name
}

func TestFinalizeInAStaticDestructor(t *testing.T) {
	forEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		t.Parallel()
		r := run(t, mpi, job{Ranks: 2, Command: []string{compile(t, mpi, "programs/static_finalize.cpp")}})
		checkWhole(t, checkEnd(t, mpi, r, finalized, 5))
	})
}

// With its memory patcher, Open MPI 4.1.4 crashes in shmem_finalize.
func TestCrashInSHMEMFinalize(t *testing.T) {
	forEachSHMEM(t, func(t *testing.T, shmem *testbed.MPI) {
		command := shmem.Launch(1, nil, compileEither(t, shmem, endingsSource), "finalize")
		_, r := launchBoth(t, shmem, job{Command: append([]string{"env", "-u", "OMPI_MCA_memory"}, command...)})
		checkEnd(t, shmem, r, finalized, 5)
	})
}

// startHung starts two ranks, of which the second stays in a barrier.
func startHung(t *testing.T, mpi *testbed.MPI, settings ...string) (*running, []*os.Process) {
	t.Helper()
	program := compileEither(t, mpi, endingsSource)
	hung := start(t, mpi, job{Ranks: 2, Command: []string{program, "hang"}, Env: settings})
	hung.await(t, "the hang", func() bool { return strings.Contains(hung.Stdout(), "waiting") })
	return hung, hung.Running(program)
}

func TestSchedulerEndsAHungJob(t *testing.T) {
	forEachLibrary(t, func(t *testing.T, mpi *testbed.MPI) {
		t.Parallel()
		hung, ranks := startHung(t, mpi)
		for _, rank := range ranks {
			check(t, rank.Signal(syscall.SIGTERM))
		}
		// Open MPI's OpenSHMEM outlives SIGTERM, so SIGKILL follows, as from a scheduler.
		hung.await(t, "both profiles", func() bool {
			runs := runsIn(hung.Dir)
			return len(runs) == 1 && len(profilesIn(t, runs[0])) == 2
		})
		hung.Kill()
		r := hung.wait(t)
		checkEnd(t, mpi, r, endedBy(syscall.SIGTERM), 5)
		if second := r.profiles(t)[1]; second.End != endedBy(syscall.SIGTERM) {
			t.Errorf("rank 1 has the end %+v", second.End)
		}
	})
}

// Snapshots follow each other so fast that many reads, and some kills, fall
// into a write. profilesIn fails at a torn file.
func TestSnapshotsOutliveSIGKILL(t *testing.T) {
	forEachLibrary(t, func(t *testing.T, mpi *testbed.MPI) {
		hung, _ := startHung(t, mpi, "COMMLENS_SNAPSHOT=10ms")
		seen := map[uint64]bool{}
		hung.await(t, "snapshots of the hang", func() bool {
			for _, run := range runsIn(hung.Dir) {
				if profiles := profilesIn(t, run); len(profiles) == 2 && countOf(profiles[1], barrierOf(mpi)) == 5 {
					seen[profiles[1].Times.SavedNs] = true
				}
			}
			return len(seen) >= 10
		})
		hung.Kill()
		r := hung.wait(t)
		checkEnd(t, mpi, r, format.End{Kind: format.EndSnapshot}, 5)
		calls := r.report(t).InFlight
		if len(calls) != 1 || calls[0].Rank != 1 || calls[0].Call != barrierOf(mpi) || calls[0].Line != lineOf(t, endingsSource, "never left") {
			t.Errorf("got the calls in flight %+v, want rank 1's last barrier", calls)
		}
	})
}

// A full pipe as stderr stops the profiler's thread as a dead file server would.
func TestSavingCannotHangACrash(t *testing.T) {
	withOneMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		t.Parallel()
		j := withoutLauncher("sh", "-c", `mkfifo full; exec 2<>full; dd if=/dev/zero of=full oflag=nonblock 2>/dev/null; exec "$@"`,
			"sh", compile(t, mpi, endingsSource), "15")
		j.Limit = 25 * time.Second
		if r := launch(t, mpi, j); r.Status != 128+int(syscall.SIGTERM) {
			t.Errorf("got the status %d, want that of SIGTERM", r.Status)
		}
	})
}

func TestTheMPIStillPrintsItsBacktrace(t *testing.T) {
	forEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		plain, r := launchBoth(t, mpi, withoutLauncher(compile(t, mpi, endingsSource, "-rdynamic"), "segfault"))
		if !strings.Contains(plain.Stderr, "(crash+") {
			t.Skipf("%s prints no backtrace", mpi.Name)
		}
		for _, part := range []string{"(crash+", "(main+", ".so"} {
			wantText(t, r.Stderr, strings.Count(plain.Stderr, part), part)
		}
	})
}

// coreOf returns the signal, code and address that a core dump gives as its
// cause, and the room that it takes on disk.
func coreOf(t *testing.T, dir string) (cause []uint64, size int64) {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(dir, "core*"))
	if len(paths) != 1 {
		return nil, 0
	}
	core, err := elf.Open(paths[0])
	check(t, err)
	defer core.Close()
	notes, err := io.ReadAll(core.Progs[0].Open())
	check(t, err)
	order := binary.NativeEndian
	_, info, found := bytes.Cut(notes, append(order.AppendUint32(nil, 0x53494749), "CORE\x00\x00\x00\x00"...)) // NT_SIGINFO
	if !found {
		t.Fatal("the core dump names no signal")
	}
	var stat syscall.Stat_t
	check(t, syscall.Stat(paths[0], &stat))
	return []uint64{uint64(order.Uint32(info)), uint64(order.Uint32(info[8:])), order.Uint64(info[16:])}, stat.Blocks * 512
}

func TestCoreDumpsKeepTheirCause(t *testing.T) {
	withOneMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		if pattern := readText(t, "/proc/sys/kernel/core_pattern"); !strings.HasPrefix(pattern, "core") {
			t.Skipf("core dumps go to %s", pattern)
		}
		j := withoutLauncher("bash", "-c", `ulimit -c hard; exec "$@"`, "bash", compile(t, mpi, endingsSource), "segfault")
		j.Env = append(j.Env, "KEEP_CORE=1", "OMPI_MCA_opal_signal=", "UCX_HANDLE_ERRORS=none")
		plain, r := launchBoth(t, mpi, j)
		want, plainSize := coreOf(t, plain.Dir)
		if want == nil {
			t.Skip("core dumps are turned off")
		}
		if got, size := coreOf(t, r.Dir); !slices.Equal(got, want) || size > plainSize+64<<20 {
			t.Errorf("got the cause %v in %d bytes, want %v in about %d", got, size, want, plainSize)
		}
		checkEnd(t, mpi, r, endedBy(syscall.SIGSEGV), 5)
	})
}
