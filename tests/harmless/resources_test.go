package harmless

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"commlens/profiler/config"
	. "commlens/tests/internal/harness"
	"commlens/tests/testbed"
)

const greedySource = "programs/greedy.c"

// exchanged is what greedy.c sends to itself at its end.
var exchanged = map[string]Totals{"MPI_Sendrecv": {500_000, 2_000_000, 2_000_000}}

func underLimit(limit string, command ...string) Job {
	return withoutLauncher(append([]string{"bash", "-c", "ulimit " + limit + `; exec "$@"`, "bash"}, command...)...)
}

// mebibytes returns a figure that a program has printed on stderr after its name.
func mebibytes(t *testing.T, r *Result, name string) int {
	t.Helper()
	found := regexp.MustCompile(`(?m)^` + name + ` (\d+)$`).FindStringSubmatch(r.Stderr)
	if found == nil {
		t.Fatalf("no %s in:\n%s", name, Tail(r.Stderr))
	}
	figure, err := strconv.Atoi(found[1])
	Check(t, err)
	return figure
}

func checkAdded(t *testing.T, plain, profiled *Result, name string, maxMiB int) {
	t.Helper()
	added := mebibytes(t, profiled, name) - mebibytes(t, plain, name)
	t.Logf("%s: %d MiB more", name, added)
	if added > maxMiB {
		t.Errorf("that is over %d MiB", maxMiB)
	}
}

func TestResourceLimits(t *testing.T) {
	WithOneMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		program := Compile(t, mpi, habitsSource)
		for limit, recorded := range map[string]bool{ // in KiB
			"-v 700000": false, "-v 2000000": false, "-v 3000000": true, "-d 400000": false, "-d 3000000": true,
			"-s 256": true, "-s hard": true, "-s 1000000": true, "-s 1000000 -v 8000000": true,
		} {
			t.Run(limit, func(t *testing.T) {
				t.Parallel()
				r := launchAlike(t, mpi, underLimit(limit, program, "none"))
				if recorded {
					checkEnd(t, mpi, r, finalized, 10)
				} else {
					wantUnprofiled(t, r, "at most 5% of ulimit -v")
				}
				doctor := Launch(t, mpi, underLimit(limit, testbed.Tool(), "doctor"))
				if !strings.HasPrefix(limit, "-s") && (doctor.Status == 0) != recorded {
					t.Errorf("doctor disagrees:\n%s%s", doctor.Stdout, Tail(doctor.Stderr))
				}
			})
		}
		for _, limit := range []string{"-v 4000000", "-d 3000000"} {
			t.Run("used up "+limit, func(t *testing.T) {
				t.Parallel()
				j := underLimit(limit, program, "exhaust")
				j.Env = append(j.Env, Tracing) // so that every request takes memory
				r := launchAlike(t, mpi, j)
				WantText(t, r.Stdout, 1, "exhausted: 1\nfinalized\n")
				WantText(t, r.Stderr, 1, "rank 0 goes on unprofiled: the profiler could get no more memory")
			})
		}
		t.Run("file size", func(t *testing.T) {
			WantText(t, launchAlike(t, mpi, withoutLauncher(program, "no-file-size")).Stderr, 1, "file too large")
		})
	})
}

func TestAJobWithFivePercentToSpare(t *testing.T) {
	ForEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		t.Parallel()
		program := Compile(t, mpi, greedySource)
		plain, r := LaunchBoth(t, mpi, withoutLauncher(program, "space", "0"))
		checkAdded(t, plain, r, "size", (config.FixedSpace+config.StartSpace)>>20+4)
		for _, limit := range []int{1024, 2600, 4096} {
			wanted := limit*95/100 - mebibytes(t, plain, "size")
			j := underLimit(fmt.Sprint("-v ", limit<<10), program, "space", fmt.Sprint(wanted))
			j.Env = append(j.Env, Tracing)
			if r := launchAlike(t, mpi, j); limit == 4096 {
				CheckEqual(t, "calls", r.Report(t).Call("MPI_Sendrecv").Count, uint64(500_000+10*wanted))
			}
		}
	})
}

func TestLargeThreadLocalVariables(t *testing.T) {
	ForEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		t.Parallel()
		for stack, words := range map[string]int{"hard": 300_000, "8192": 8_000_000} {
			program := Compile(t, mpi, "-fopenmp", fmt.Sprint("-DWORDS=", words), "programs/large_tls.F90")
			j := underLimit("-s "+stack, NeedCommand(t, "time"), "-f", "peak %M", program)
			plain, r := LaunchBoth(t, mpi, j)
			if plain.Status != 0 {
				continue // the MPI's own threads have no room
			}
			WantText(t, r.Stdout, 1, fmt.Sprintln(2*words))
			checkEnd(t, mpi, r, finalized, 1)
			// In KiB. The profiler's threads keep no copy, but one has it for a moment.
			if added := mebibytes(t, r, "peak") - mebibytes(t, plain, "peak"); added > 32<<10+words*8>>10 {
				t.Errorf("the profiler took %d KiB", added)
			}
		}
	})
}

func TestNoMoreThreads(t *testing.T) {
	ForEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		t.Parallel()
		// The program may become another user, who must be able to save.
		dir, err := os.MkdirTemp("", "commlens-threads-")
		Check(t, err)
		t.Cleanup(func() { _ = os.RemoveAll(dir) })
		j := withoutLauncher("sh", "-c", `umask 0; exec "$@"`, "sh", Compile(t, mpi, greedySource), "threads")
		j.Dir, j.Env = dir, append(j.Env, Tracing, "COMMLENS_SNAPSHOT=10ms")
		r := launchAlike(t, mpi, j)
		WantText(t, r.Stdout, 1, "another thread: 0\ndone\n")
		CheckCalls(t, r.Report(t), exchanged)
	})
}

func TestTooFewThreadsAreAllLeftToTheJob(t *testing.T) {
	if os.Getuid() != 0 {
		t.Skip("only root can become a user without other processes")
	}
	WithLibrary(t, testbed.MPICH, func(t *testing.T, mpi *testbed.MPI) {
		t.Parallel()
		NeedDebian(t, mpi) // another user must be able to read its files
		program := Compile(t, mpi, "programs/few_threads.c")
		plain, _ := LaunchBoth(t, mpi, withoutLauncher(program))
		r := launchAlike(t, mpi, withoutLauncher(program, fmt.Sprint(mebibytes(t, plain, "threads"))))
		WantText(t, r.Stdout, 1, "started 5\n")
		wantUnprofiled(t, r, "cannot start its threads")
	})
}

func TestRunSaysThatALimitWasTooLow(t *testing.T) {
	WithOneMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		limited := underLimit("-d 400000", Compile(t, mpi, habitsSource), "none")
		command := append([]string{testbed.Tool(), "run", "--"}, mpi.Launch(1, nil, limited.Command...)...)
		_, said, _ := strings.Cut(Run(t, mpi, Job{Unprofiled: true, Command: command}).Stderr, "no profile appeared")
		WantText(t, said, 1, "commlens: ")
		WantText(t, said, 1, "at most 5% of ulimit -v")
	})
}

func TestLockedMemory(t *testing.T) {
	ForEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		t.Parallel()
		program := Compile(t, mpi, greedySource)
		for _, kibibytes := range []int{8192, 64} {
			command := []string{program, "lock-future"}
			if os.Getuid() == 0 {
				command = append([]string{NeedCommand(t, "setpriv"), "--bounding-set", "-ipc_lock"}, command...)
			}
			j := underLimit(fmt.Sprint("-S -l ", kibibytes), command...)
			j.Env = append(j.Env, Tracing)
			plain, r := LaunchBoth(t, mpi, j)
			if plain.Status != 0 {
				continue // the MPI itself needs more
			}
			checkAdded(t, plain, r, "locked", 0)
			if kibibytes == 8192 || !strings.Contains(r.Stderr, "goes on unprofiled") {
				CheckCalls(t, r.Report(t), exchanged)
			}
		}
		if os.Getuid() == 0 {
			plain, r := LaunchBoth(t, mpi, withoutLauncher(program, "lock-current"))
			checkAdded(t, plain, r, "locked", (config.FixedSpace+config.StartSpace)>>20+4)
		}
	})
}

func TestMemoryOfManyCallingThreads(t *testing.T) {
	WithOneMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		plain, r := LaunchBoth(t, mpi, withoutLauncher(Compile(t, mpi, greedySource), "callers"))
		CheckCalls(t, r.Report(t), map[string]Totals{"MPI_Comm_rank": {64 * 40_000}})
		checkAdded(t, plain, r, "peak", 32) // a large ring for each would take 64
	})
}

func TestUnderValgrind(t *testing.T) {
	valgrind := NeedCommand(t, "valgrind")
	WithLibrary(t, testbed.MPICH, func(t *testing.T, mpi *testbed.MPI) {
		t.Parallel()
		NeedDebian(t, mpi) // others use instructions that valgrind lacks
		summary := regexp.MustCompile(`ERROR SUMMARY: \d+ errors`)
		plain, r := LaunchBoth(t, mpi, withoutLauncher(valgrind, "--error-exitcode=9", Compile(t, mpi, habitsSource), "none"))
		WantText(t, r.Stdout, 1, "finalized\n")
		CheckEqual(t, "valgrind's count", summary.FindString(r.Stderr), summary.FindString(plain.Stderr))
		wantUnprofiled(t, r, "valgrind would report errors")
	})
}

func TestGoStaysDormantWithoutInit(t *testing.T) {
	WithOneMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		// Go cannot start at all under this limit.
		r := launchAlike(t, mpi, underLimit("-v 100000", "grep", "-E", "^(Threads|Sig(Blk|Ign|Cgt))", "/proc/self/status"))
		WantText(t, r.Stdout, 1, "Threads:\t1\n")
		WantText(t, r.Stderr, 0, "\n")
	})
}
