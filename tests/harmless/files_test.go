package harmless

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"commlens/profiler/format"
	. "commlens/tests/internal/harness"
	"commlens/tests/testbed"
)

const savingSource = "programs/saving.c"

// inBothForms runs body with a file for each rank, and with one for each node.
func inBothForms(t *testing.T, body func(t *testing.T, mpi *testbed.MPI, form string)) {
	t.Helper()
	for _, form := range []string{"rank", "node"} {
		t.Run(form, func(t *testing.T) {
			WithLibrary(t, testbed.MPICH, func(t *testing.T, mpi *testbed.MPI) { body(t, mpi, form) })
		})
	}
}

// savedBy returns the profiles that a job has saved so far.
func savedBy(t *testing.T, job *RunningJob) []*format.Profile {
	t.Helper()
	if runs := RunsIn(job.Dir); len(runs) > 0 {
		return ProfilesIn(t, runs[0])
	}
	return nil
}

// underStrace returns the start of a rank's command line. Only the rank is profiled.
func underStrace(t *testing.T, options ...string) []string {
	t.Helper()
	return slices.Concat([]string{NeedCommand(t, "strace"), "-qq", "-ff", "--seccomp-bpf", "-o", "calls",
		"-E", "LD_PRELOAD=" + testbed.Library()}, options)
}

func TestEachFileIsCreatedOnce(t *testing.T) {
	inBothForms(t, func(t *testing.T, mpi *testbed.MPI, form string) {
		command := append(underStrace(t, "-y", "-e", "trace=%file,fdatasync"), Compile(t, mpi, savingSource), "0.5")
		r := Run(t, mpi, Job{Ranks: 2, Command: command, Unprofiled: true,
			Env: []string{"COMMLENS_FILES=" + form, "COMMLENS_SNAPSHOT=20ms", Tracing}})
		logs, err := filepath.Glob(filepath.Join(r.Dir, "calls.*"))
		Check(t, err)
		change := regexp.MustCompile(`^(mkdir|rmdir|rename|unlink|link|symlink|creat|fdatasync)|O_CREAT`)
		counts := map[string]int{}
		for _, log := range logs {
			for line := range strings.Lines(ReadText(t, log)) {
				if strings.Contains(line, filepath.Base(r.RunDir(t))) && !strings.Contains(line, "= -1") && change.MatchString(line) {
					counts[change.FindString(line)]++
				}
			}
		}
		if counts["fdatasync"] <= 2 {
			t.Errorf("got %d syncs, want one for each save", counts["fdatasync"])
		}
		delete(counts, "fdatasync")
		const traces = 2
		CheckEqual(t, "the changes to folders", counts,
			map[string]int{"mkdir": 1, "O_CREAT": traces + map[string]int{"rank": 2, "node": 1}[form]})
		for _, p := range r.Profiles(t) {
			CheckWhole(t, p)
		}
	})
}

func TestEveryCommandReadsANodesFile(t *testing.T) {
	WithOneMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		r := Run(t, mpi, Job{Ranks: 3, Command: []string{Compile(t, mpi, savingSource), "0"},
			Env: []string{"COMMLENS_FILES=node", Tracing}})
		pack := filepath.Join(t.TempDir(), "run"+format.PackSuffix)
		OutputOf(t, testbed.Tool(), "pack", r.Dir, "-o", pack)
		for _, run := range []string{r.RunDir(t), pack} {
			CheckCalls(t, ReportOf(t, run), map[string]Totals{"MPI_Barrier": {3}, "MPI_Finalize": {3}})
			WantText(t, OutputOf(t, testbed.Tool(), "status", run, "--json"), 1, `"state": "finished"`)
			WantText(t, OutputOf(t, testbed.Tool(), "dump", run+"/rank-2"+format.ProfileSuffix), 1, "profile.rank 2\n")
			OutputOf(t, testbed.Tool(), "waits", run)
			for _, kind := range []string{"pprof", "perfetto"} {
				OutputOf(t, testbed.Tool(), "export", run, "--format", kind, "-o", filepath.Join(t.TempDir(), "export"))
			}
		}
	})
}

func TestASecondLaunchOfOneNameGetsItsOwnNodeFile(t *testing.T) {
	WithLibrary(t, testbed.MPICH, func(t *testing.T, mpi *testbed.MPI) {
		j := Job{Ranks: 2, Command: []string{Compile(t, mpi, savingSource), "0"}, Dir: t.TempDir(),
			Env: []string{"COMMLENS_FILES=node", "I_MPI_HYDRA_UUID=repeated"}}
		Run(t, mpi, j)
		Run(t, mpi, j)
		runs := RunsIn(j.Dir)
		if len(runs) != 2 || runs[1] != runs[0]+"-2" || len(ProfilesIn(t, runs[0])) != 2 || len(ProfilesIn(t, runs[1])) != 2 {
			t.Errorf("got the runs %v, want two whole ones of one name", runs)
		}
	})
}

func TestAKillAtAnyMomentLeavesTheLastSave(t *testing.T) {
	inBothForms(t, func(t *testing.T, mpi *testbed.MPI, form string) {
		program := Compile(t, mpi, savingSource)
		for range 4 {
			job := Start(t, mpi, Job{Ranks: 3, Command: []string{program, "60"},
				Env: []string{"COMMLENS_FILES=" + form, "COMMLENS_SNAPSHOT=10ms"}})
			job.Await(t, "a save of each rank", func() bool { return len(savedBy(t, job)) == 3 })
			ranks := job.Running(program)
			time.Sleep(rand.N(100 * time.Millisecond))
			seen := savedBy(t, job)
			for _, rank := range ranks {
				_ = rank.Kill() // the launcher may have been quicker
			}
			for rank, p := range job.Finish(t).Profiles(t) {
				if p.Times.SavedNs < seen[rank].Times.SavedNs {
					t.Errorf("rank %d went back from the save at %d ns to that at %d", rank, seen[rank].Times.SavedNs, p.Times.SavedNs)
				}
			}
		}
	})
}

// strace holds each sync up for longer than a signal waits for its save.
func TestSavingOnASignalWaitsForNoSync(t *testing.T) {
	inBothForms(t, func(t *testing.T, mpi *testbed.MPI, form string) {
		program := Compile(t, mpi, savingSource)
		j := withoutLauncher(append(underStrace(t, "-e", "trace=fdatasync", "-e", "inject=fdatasync:delay_enter=600s"), program, "60")...)
		j.Unprofiled, j.Env = true, append(j.Env, "COMMLENS_FILES="+form, "COMMLENS_SNAPSHOT=10ms", Tracing)
		job := Start(t, mpi, j)
		job.Await(t, "a snapshot", func() bool { return len(savedBy(t, job)) == 1 })
		Check(t, job.Running(program)[0].Signal(syscall.SIGTERM))
		job.Await(t, "the save on the signal", func() bool { return savedBy(t, job)[0].End == endedBy(syscall.SIGTERM) })
	})
}

// The moments come from the ranks' own clocks, so a slow test does not matter.
func TestAYoungJobSavesEarlyByDefault(t *testing.T) {
	WithLibrary(t, testbed.MPICH, func(t *testing.T, mpi *testbed.MPI) {
		job := Start(t, mpi, Job{Ranks: 2, Command: []string{Compile(t, mpi, savingSource), "2", "deadlock"}})
		job.Await(t, "status to name the deadlock", func() bool {
			var status struct{ Diagnoses []struct{ Kind string } }
			text := RunCommand(t, testbed.Tool(), "status", job.Dir, "--json").Stdout
			return json.Unmarshal([]byte(text), &status) == nil && len(status.Diagnoses) > 0 && status.Diagnoses[0].Kind == "cycle"
		})
		named := time.Duration(savedBy(t, job)[0].Times.WallNs)
		if t.Logf("the deadlock at 2 s is named by the save at %v", named); named > 10*time.Second {
			t.Error("that is over 10 s")
		}
		const slack = time.Second // for a busy machine
		time.Sleep(rand.N(3 * time.Second))
		killed := time.Now()
		job.Kill()
		for _, p := range job.Finish(t).Profiles(t) {
			age := killed.Sub(time.Unix(0, p.Times.StartUnixNs))
			if kept := time.Duration(p.Times.SavedNs); kept < age/2-slack {
				t.Errorf("rank %d was killed at %v, and last saved at %v", p.Rank, age, kept)
			}
		}
	})
}

// asUser returns a command line that runs with numeric ids, which need no account.
func asUser(t *testing.T, user, group int, command ...string) []string {
	t.Helper()
	return append([]string{NeedCommand(t, "setpriv"), "--clear-groups", fmt.Sprint("--reuid=", user), fmt.Sprint("--regid=", group)},
		command...)
}

// publicCopy returns a folder that all users may write, with copies of files.
func publicCopy(t *testing.T, files ...string) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "commlens-public-")
	Check(t, err)
	t.Cleanup(func() { Check(t, os.RemoveAll(dir)) })
	OutputOf(t, slices.Concat([]string{"install", "-m", "755"}, files, []string{dir})...)
	Check(t, os.Chmod(dir, 0o777|fs.ModeSticky))
	return dir
}

func TestOnlyThoseWithWhomARunIsSharedCanReadIt(t *testing.T) {
	if os.Getuid() != 0 {
		Missing(t, "only root can act as several users")
	}
	const owner, colleague, stranger = 61001, 61002, 61003
	inBothForms(t, func(t *testing.T, mpi *testbed.MPI, form string) {
		NeedDebian(t, mpi)
		public := publicCopy(t, testbed.Tool(), testbed.Library(), Compile(t, mpi, savingSource))
		tool := filepath.Join(public, "commlens")
		for _, c := range []struct {
			share, umask string
			folder, file fs.FileMode
		}{{"", "0", 0o700, 0o600}, {"group", "077", 0o750, 0o640}, {"all", "077", 0o755, 0o644}} {
			dir := filepath.Join(public, "new"+c.share, "runs")
			settings := []string{"LD_PRELOAD=" + filepath.Join(public, "libcommlens.so"), "COMMLENS_FILES=" + form, "COMMLENS_DIR=" + dir, Tracing}
			if c.share != "" {
				settings = append(settings, "COMMLENS_SHARE="+c.share)
			}
			command := slices.Concat([]string{"sh", "-c", "umask " + c.umask + `; exec "$@"`, "sh", "env", "TMPDIR=" + public},
				settings, []string{filepath.Join(public, "saving"), "0"})
			r := Run(t, mpi, Job{Command: asUser(t, owner, owner, command...), Unprofiled: true, Dir: public})
			r.Dir = dir
			run, pack := r.RunDir(t), filepath.Join(public, "pack"+c.share)
			Check(t, filepath.Walk(run, func(path string, info fs.FileInfo, err error) error {
				if err == nil {
					CheckEqual(t, path, info.Mode().Perm(), map[bool]fs.FileMode{true: c.folder, false: c.file}[info.IsDir()])
				}
				return err
			}))
			inPublic := func(user, group int, arguments ...string) int {
				command := asUser(t, user, group, append([]string{"sh", "-c", `umask 0; exec "$@"`, "sh"}, arguments...)...)
				return Launch(t, mpi, Job{Command: command, Unprofiled: true, Dir: public}).Status
			}
			CheckEqual(t, "the status of pack", inPublic(owner, owner, tool, "pack", run, "-o", pack), 0)
			for _, path := range []string{run, pack} {
				got := []bool{inPublic(colleague, owner, tool, "report", path) == 0, inPublic(stranger, stranger, tool, "report", path) == 0}
				CheckEqual(t, "who can read "+path, got, []bool{c.share != "", c.share == "all"})
			}
			if c.share == "" {
				refused := Launch(t, mpi, Job{Command: asUser(t, stranger, stranger, tool, "report", dir), Unprofiled: true, Dir: public})
				CheckEqual(t, "whether a stranger is told why", strings.Contains(refused.Stderr, "no run that you may read"), true)
				// The folders above a private run stay as open as the umask says
				Run(t, mpi, Job{Command: asUser(t, stranger, stranger, command...), Unprofiled: true, Dir: public})
				CheckEqual(t, "the runs of two users", len(RunsIn(dir)), 2)
			}
		}
	})
}
