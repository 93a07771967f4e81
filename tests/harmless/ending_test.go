package harmless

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
	. "commlens/tests/internal/harness"
	"commlens/tests/testbed"
)

const endingsSource = "programs/endings.c"

var finalized = format.End{Kind: format.EndFinalize}

func endedBy(signal syscall.Signal) format.End {
	return format.End{Kind: format.EndSignal, Code: int(signal)}
}

// withoutLauncher lets a test see how the rank's own process ends. Open MPI 4
// would still start a daemon.
func withoutLauncher(command ...string) Job {
	return Job{Command: command, Env: []string{"OMPI_MCA_ess_singleton_isolated=1"}}
}

// checkEnd checks how rank 0 ended, and after how many barriers.
func checkEnd(t *testing.T, mpi *testbed.MPI, r *Result, want format.End, barriers uint64) *format.Profile {
	t.Helper()
	profiles := ProfilesIn(t, r.RunDir(t))
	if len(profiles) == 0 || profiles[0].Rank != 0 {
		t.Fatalf("rank 0 left no profile\nstderr:\n%s", Tail(r.Stderr))
	}
	if got := CountOf(profiles[0], BarrierOf(mpi)); profiles[0].End != want || got != barriers {
		t.Errorf("got the end %+v after %d barriers, want %+v after %d\nstderr:\n%s", profiles[0].End, got, want, barriers, Tail(r.Stderr))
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
	ForEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		program := Compile(t, mpi, endingsSource)
		for ending, want := range endings {
			t.Run(ending, func(t *testing.T) {
				t.Parallel()
				_, r := LaunchBoth(t, mpi, withoutLauncher(program, ending))
				checkEnd(t, mpi, r, want, 5)
			})
		}
	})
}

func TestEndingsOfAJob(t *testing.T) {
	ForEachLibrary(t, func(t *testing.T, mpi *testbed.MPI) {
		endings := map[string]format.End{"abort": {Kind: format.EndAbort, Code: 7}, "segfault": endedBy(syscall.SIGSEGV)}
		if mpi.SHMEM {
			endings["start_pes"] = finalized
		}
		for ending, want := range endings {
			t.Run(ending, func(t *testing.T) {
				t.Parallel()
				_, r := LaunchBoth(t, mpi, Job{Ranks: 2, Command: []string{CompileEither(t, mpi, endingsSource), ending}})
				checkEnd(t, mpi, r, want, 5)
				report := r.Report(t)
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
	WithLibrary(t, testbed.MPICH, func(t *testing.T, mpi *testbed.MPI) {
		program := Compile(t, mpi, endingsSource)
		for ending, want := range map[string]format.End{
			"exit-then-segfault": {Kind: format.EndExit, Code: 3},
			"signal-then-exit":   endedBy(syscall.SIGUSR2),
		} {
			t.Run(ending, func(t *testing.T) {
				// A shell reports the rank's own status, which the launcher would blur.
				command := []string{"sh", "-c", `"$@"; echo "status $?."; kill -KILL $$`, "sh", program, ending}
				r := Launch(t, mpi, Job{Ranks: 2, Command: command, Env: []string{"COMMLENS_SNAPSHOT=20ms"}})
				status := want.Code
				if want.Kind == format.EndSignal {
					status += 128
				}
				WantText(t, r.Stdout, 1, fmt.Sprintf("status %d.", status))
				checkEnd(t, mpi, r, want, 5)
			})
		}
	})
}

func TestFatalMPIError(t *testing.T) {
	ForEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		t.Parallel()
		j := Job{Ranks: 2, Command: []string{Compile(t, mpi, endingsSource), "error"}}
		plain, r := LaunchBoth(t, mpi, j)
		want := format.End{Kind: format.EndExit, Code: plain.Status}
		if saved := ProfilesIn(t, r.RunDir(t)); mpi.Family == testbed.OpenMPI && len(saved) > 0 && saved[0].End.Kind == format.EndSignal {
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
	WithLibrary(t, testbed.MPICH, func(t *testing.T, mpi *testbed.MPI) {
		_, r := LaunchBoth(t, mpi, Job{Ranks: 2, Command: []string{Compile(t, mpi, endingsSource), "killed"}, Env: []string{"COMMLENS_SNAPSHOT=off"}})
		WantText(t, RunCommand(t, testbed.Tool(), "report", r.Dir).Stderr, 1, "were killed before they could")
	})
}

func callInFlight(profile *format.Profile) string {
	if len(profile.Threads) == 0 || profile.Threads[0].InFlight == nil {
		return ""
	}
	return profile.Functions[profile.Sites[profile.Threads[0].InFlight.Site].Function].Name
}

func TestFinalizeInAStaticDestructor(t *testing.T) {
	ForEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		t.Parallel()
		r := Run(t, mpi, Job{Ranks: 2, Command: []string{Compile(t, mpi, "programs/static_finalize.cpp")}})
		CheckWhole(t, checkEnd(t, mpi, r, finalized, 5))
	})
}

// With its memory patcher, Open MPI 4.1.4 crashes in shmem_finalize.
func TestCrashInSHMEMFinalize(t *testing.T) {
	ForEachSHMEM(t, func(t *testing.T, shmem *testbed.MPI) {
		command := shmem.Launch(1, nil, CompileEither(t, shmem, endingsSource), "finalize")
		_, r := LaunchBoth(t, shmem, Job{Command: append([]string{"env", "-u", "OMPI_MCA_memory"}, command...)})
		checkEnd(t, shmem, r, finalized, 5)
	})
}

// startHung starts two ranks, of which the second stays in a barrier.
func startHung(t *testing.T, mpi *testbed.MPI, settings ...string) (*RunningJob, []*os.Process) {
	t.Helper()
	program := CompileEither(t, mpi, endingsSource)
	hung := Start(t, mpi, Job{Ranks: 2, Command: []string{program, "hang"}, Env: settings})
	hung.Await(t, "the hang", func() bool { return strings.Contains(hung.Stdout(), "waiting") })
	return hung, hung.Running(program)
}

func TestSchedulerEndsAHungJob(t *testing.T) {
	ForEachLibrary(t, func(t *testing.T, mpi *testbed.MPI) {
		t.Parallel()
		hung, ranks := startHung(t, mpi)
		for _, rank := range ranks {
			Check(t, rank.Signal(syscall.SIGTERM))
		}
		// Open MPI's OpenSHMEM outlives SIGTERM, so SIGKILL follows, as from a scheduler.
		hung.Await(t, "both profiles", func() bool {
			runs := RunsIn(hung.Dir)
			return len(runs) == 1 && len(ProfilesIn(t, runs[0])) == 2
		})
		hung.Kill()
		r := hung.Finish(t)
		checkEnd(t, mpi, r, endedBy(syscall.SIGTERM), 5)
		if second := r.Profiles(t)[1]; second.End != endedBy(syscall.SIGTERM) {
			t.Errorf("rank 1 has the end %+v", second.End)
		}
	})
}

// Snapshots follow each other so fast that many reads, and some kills, fall
// into a write. profilesIn fails at a torn file.
func TestSnapshotsOutliveSIGKILL(t *testing.T) {
	ForEachLibrary(t, func(t *testing.T, mpi *testbed.MPI) {
		hung, _ := startHung(t, mpi, "COMMLENS_SNAPSHOT=10ms")
		seen := map[uint64]bool{}
		hung.Await(t, "snapshots of the hang", func() bool {
			for _, run := range RunsIn(hung.Dir) {
				if profiles := ProfilesIn(t, run); len(profiles) == 2 && CountOf(profiles[1], BarrierOf(mpi)) == 5 {
					seen[profiles[1].Times.SavedNs] = true
				}
			}
			return len(seen) >= 10
		})
		hung.Kill()
		r := hung.Finish(t)
		checkEnd(t, mpi, r, format.End{Kind: format.EndSnapshot}, 5)
		calls := r.Report(t).InFlight
		if len(calls) != 1 || calls[0].Rank != 1 || calls[0].Call != BarrierOf(mpi) || calls[0].Line != LineOf(t, endingsSource, "never left") {
			t.Errorf("got the calls in flight %+v, want rank 1's last barrier", calls)
		}
	})
}

// A full pipe as stderr stops the profiler's thread as a dead file server would.
func TestSavingCannotHangACrash(t *testing.T) {
	WithOneMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		t.Parallel()
		j := withoutLauncher("sh", "-c", `mkfifo full; exec 2<>full; dd if=/dev/zero of=full oflag=nonblock 2>/dev/null; exec "$@"`,
			"sh", Compile(t, mpi, endingsSource), "15")
		j.Limit = 25 * time.Second
		if r := Launch(t, mpi, j); r.Status != 128+int(syscall.SIGTERM) {
			t.Errorf("got the status %d, want that of SIGTERM", r.Status)
		}
	})
}

func TestTheMPIStillPrintsItsBacktrace(t *testing.T) {
	ForEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		plain, r := LaunchBoth(t, mpi, withoutLauncher(Compile(t, mpi, endingsSource, "-rdynamic"), "segfault"))
		if !strings.Contains(plain.Stderr, "(crash+") {
			t.Skipf("%s prints no backtrace", mpi.Name)
		}
		for _, part := range []string{"(crash+", "(main+", ".so"} {
			WantText(t, r.Stderr, strings.Count(plain.Stderr, part), part)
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
	Check(t, err)
	defer core.Close()
	notes, err := io.ReadAll(core.Progs[0].Open())
	Check(t, err)
	order := binary.NativeEndian
	_, info, found := bytes.Cut(notes, append(order.AppendUint32(nil, 0x53494749), "CORE\x00\x00\x00\x00"...)) // NT_SIGINFO
	if !found {
		t.Fatal("the core dump names no signal")
	}
	var stat syscall.Stat_t
	Check(t, syscall.Stat(paths[0], &stat))
	return []uint64{uint64(order.Uint32(info)), uint64(order.Uint32(info[8:])), order.Uint64(info[16:])}, stat.Blocks * 512
}

func TestCoreDumpsKeepTheirCause(t *testing.T) {
	WithOneMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		if pattern := ReadText(t, "/proc/sys/kernel/core_pattern"); !strings.HasPrefix(pattern, "core") {
			t.Skipf("core dumps go to %s", pattern)
		}
		j := withoutLauncher("bash", "-c", `ulimit -c hard; exec "$@"`, "bash", Compile(t, mpi, endingsSource), "segfault")
		j.Env = append(j.Env, "KEEP_CORE=1", "OMPI_MCA_opal_signal=", "UCX_HANDLE_ERRORS=none")
		plain, r := LaunchBoth(t, mpi, j)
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
