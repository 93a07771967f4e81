package harmless

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "commlens/tests/internal/harness"
	"commlens/tests/testbed"
)

// worldsIn describes each run in dir by its ranks' programs and barriers.
func worldsIn(t *testing.T, dir string) []string {
	t.Helper()
	var worlds []string
	for _, run := range RunsIn(dir) {
		var ranks []string
		for _, profile := range ProfilesIn(t, run) {
			CheckWhole(t, profile)
			ranks = append(ranks, fmt.Sprintf("%d/%d %s %d", profile.Rank, profile.WorldSize, profile.Process.Program, CountOf(profile, "MPI_Barrier")))
		}
		worlds = append(worlds, strings.Join(ranks, ", "))
	}
	slices.Sort(worlds)
	return worlds
}

func wantWorlds(t *testing.T, dir string, want ...string) {
	t.Helper()
	if got := worldsIn(t, dir); !slices.Equal(got, want) {
		t.Errorf("got the runs %q, want %q", got, want)
	}
}

func TestPreloadForAWholeJobScript(t *testing.T) {
	ForEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		t.Parallel()
		script := `set -e; ls; "$PYTHON" -c 'import os; print("threads", len(os.listdir("/proc/self/task")))'; "$@" "$FIRST"; "$@" "$SECOND"`
		r := Run(t, mpi, Job{Command: shellScript(script, mpi.Launch(2, nil)...), Env: []string{
			"PYTHON=" + NeedCommand(t, "python3"), "PBS_JOBID=7.server",
			"FIRST=" + Compile(t, mpi, linkedSource), "SECOND=" + Compile(t, mpi, habitsSource),
		}})
		WantText(t, r.Stdout, 1, "threads 1\n")
		WantText(t, r.Stderr, 2, "commlens: ")
		wantWorlds(t, r.Dir, "0/2 habits 10, 1/2 habits 10", "0/2 linked 5, 1/2 linked 5")
	})
}

func shellScript(script string, arguments ...string) []string {
	return append([]string{"sh", "-c", script, "sh"}, arguments...)
}

// Intel MPI's id comes first in a run's name, so it can be made to repeat.
func TestTwoLaunchesWithOneID(t *testing.T) {
	ForEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		t.Parallel()
		dir := t.TempDir()
		for _, source := range []string{linkedSource, habitsSource} {
			Run(t, mpi, Job{Ranks: 2, Dir: dir, Command: []string{Compile(t, mpi, source)}, Env: []string{"I_MPI_HYDRA_UUID=same"}})
		}
		if runs := RunsIn(dir); len(runs) != 2 || runs[1] != runs[0]+"-2" {
			t.Errorf("got the runs %v, want one name twice", runs)
		}
		wantWorlds(t, dir, "0/2 habits 10, 1/2 habits 10", "0/2 linked 5, 1/2 linked 5")
	})
}

func TestNoLauncher(t *testing.T) {
	ForEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		t.Parallel()
		wantWorlds(t, Run(t, mpi, Job{Command: []string{Compile(t, mpi, linkedSource)}}).Dir, "0/1 linked 5")
	})
}

func TestTwoProgramsInOneJob(t *testing.T) {
	ForEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		t.Parallel()
		second := mpi.Launch(1, nil, Compile(t, mpi, endingsSource), "finalize")[1:]
		r := Run(t, mpi, Job{Command: slices.Concat(mpi.Launch(1, nil, Compile(t, mpi, linkedSource), ":"), second)})
		wantWorlds(t, r.Dir, "0/2 linked 5, 1/2 endings 5")
	})
}

func TestSpawnedWorldsAreRunsOfTheirOwn(t *testing.T) {
	ForEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		t.Parallel()
		parent := Compile(t, mpi, "programs/spawner.c")
		child := filepath.Join(t.TempDir(), "child")
		OutputOf(t, "cp", parent, child)
		j := Job{Command: mpi.Launch(2, nil, parent, child),
			Env: []string{"OMPI_MCA_btl=self,tcp", "OMPI_MCA_btl_tcp_if_include=lo", "UCX_TLS=tcp,self"}}
		r := Launch(t, mpi, j)
		// Also unprofiled, MPICH 4 always fails in the first way, and MPICH 5 sometimes in the second.
		if strings.Contains(r.Stderr, "Error in spawn call") || strings.Contains(r.Stderr, "MPIDI_UCX_insert_upid") {
			t.Skip("MPICH cannot spawn over UCX")
		}
		CheckEqual(t, "the status", r.Status, 0)
		wantWorlds(t, r.Dir, "0/2 child 2, 1/2 child 2", "0/2 spawner 1, 1/2 spawner 1")
	})
}

func TestSitesInAProgramAndItsPlugin(t *testing.T) {
	ForEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		t.Parallel()
		command := []string{Compile(t, mpi, linkedSource, "-fPIE", "-pie"), Compile(t, mpi, "-shared", "-fPIC", "programs/linked_plugin.c")}
		checkProgramAndPlugin(t, mpi, Run(t, mpi, Job{Ranks: 2, Command: command}))
	})
}

func TestASecondTool(t *testing.T) {
	ForEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		t.Parallel()
		other := Compile(t, mpi, "-shared", "-fPIC", "programs/other_tool.c")
		for preload, warnings := range map[string]int{testbed.Library() + ":" + other: 0, other + ":" + testbed.Library(): 1} {
			r := Run(t, mpi, Job{Ranks: 2, Command: []string{Compile(t, mpi, linkedSource)}, Env: []string{"LD_PRELOAD=" + preload}})
			WantText(t, r.Stdout, 2, "the other tool saw 5 barriers\n")
			WantText(t, r.Stderr, warnings, "other_tool.so takes 3 functions first")
			WantText(t, r.Stderr, warnings+1, "commlens: ")
			wantWorlds(t, r.Dir, "0/2 linked 5, 1/2 linked 5")
			if sites := r.Report(t).SitesOf("MPI_Barrier"); warnings == 0 && sites[0].Line != LineOf(t, linkedSource, "in the program") {
				t.Errorf("got the sites %+v, want the program's", sites)
			}
		}
	})
}

func TestAnUnknownMPI(t *testing.T) {
	const source = "programs/unknown_mpi.c"
	library := CompilePlain(t, "libstrange.so", "-shared", "-fPIC", "-DLIBRARY", source)
	program := CompilePlain(t, "program", source, library)
	ForEachMPI(t, func(t *testing.T, launcher *testbed.MPI) {
		r := Run(t, launcher, Job{Ranks: 2, Command: []string{program}})
		WantText(t, r.Stdout, 2, "21\n")
		wantUnprofiled(t, r, library)
	})
}

func TestSettings(t *testing.T) {
	ForEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		t.Parallel()
		with := func(settings ...string) *Result {
			return Run(t, mpi, Job{Ranks: 2, Command: slices.Concat([]string{"env"}, settings, []string{Compile(t, mpi, linkedSource)})})
		}
		r := with("COMMLENS_QUIET=True", "COMMLENS_DIR=", "COMMLENS_DEPHT=2", "COMMLENS_DISABLE=maybe",
			"COMMLENS_SNAPSHOT="+strings.Repeat("9", 20000))
		for _, warning := range []string{`COMMLENS_DIR="": it is empty; using the default, the working directory`,
			`"COMMLENS_DEPHT" is not a setting and is ignored; the nearest is COMMLENS_DEPTH`, `COMMLENS_DISABLE="maybe"`, `COMMLENS_SNAPSHOT="999`} {
			WantText(t, r.Stderr, 1, warning)
		}
		WantText(t, r.Stderr, 4, "\n")
		wantWorlds(t, r.Dir, "0/2 linked 5, 1/2 linked 5")

		r = with("COMMLENS_DISABLE=ON")
		WantText(t, r.Stderr, 0, "\n")
		wantWorlds(t, r.Dir)
	})
}

func TestTheFolderIsMadeWhereTheJobStarted(t *testing.T) {
	ForEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		t.Parallel()
		r := Run(t, mpi, Job{Ranks: 2, Command: []string{Compile(t, mpi, habitsSource), "chdir"}, Env: []string{"COMMLENS_DIR=new/my runs"}})
		wantWorlds(t, filepath.Join(r.Dir, "new", "my runs"), "0/2 habits 10, 1/2 habits 10")
	})
}

// The warning must come while the job still runs, and long before any snapshot.
func TestAFolderThatCannotBeWritten(t *testing.T) {
	ownMounts := []string{"unshare", "--mount"}
	if os.Getuid() != 0 {
		ownMounts = append(ownMounts, "--map-root-user")
	}
	if err := exec.Command(ownMounts[0], append(ownMounts[1:], "mount", "-t", "tmpfs", "none", t.TempDir())...).Run(); err != nil {
		Missing(t, "a mount namespace: %v", err)
	}
	ForEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		for reason, prepare := range map[string]string{
			"read-only file system":   "mount -t tmpfs -o ro none out",
			"no space left on device": "mount -t tmpfs -o size=4k none out; head -c 4096 /dev/zero >out/ballast",
		} {
			t.Run(reason, func(t *testing.T) {
				t.Parallel()
				under := func(command ...string) Job {
					ranks := mpi.Launch(3, []string{"LD_PRELOAD=" + testbed.Library(), "COMMLENS_DIR=out", "COMMLENS_SNAPSHOT=1h"}, command...)
					return Job{Unprofiled: true, Command: slices.Concat(ownMounts, shellScript("set -e; mkdir out; "+prepare+`; exec "$@"`, ranks...))}
				}
				program := Compile(t, mpi, endingsSource)
				hung := Start(t, mpi, under(program, "hang"))
				hung.Await(t, "the warning", func() bool { return strings.Contains(hung.Stderr(), reason) })
				hung.Kill()
				r := Run(t, mpi, under(program, "finalize"))
				WantText(t, r.Stderr, 1, fmt.Sprintf("cannot save profiles in %q: %s", filepath.Join(r.Dir, "out"), reason))
				WantText(t, r.Stderr, 1, "commlens: ")
			})
		}
	})
}
