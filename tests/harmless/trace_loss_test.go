package harmless

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"commlens/profiler/format"
	. "commlens/tests/internal/harness"
	"commlens/tests/testbed"
)

const lostTraceSource = "programs/lost_trace.c"

// onSmallDisk returns a command that runs another with a 256 KiB file system in
// the folder "disk", and then copies the runs out of it.
func onSmallDisk(t *testing.T, command []string) []string {
	t.Helper()
	options := []string{"--mount"}
	if os.Getuid() != 0 {
		options = append(options, "--map-root-user")
	}
	if err := exec.Command("unshare", append(options, "mount", "-t", "tmpfs", "none", t.TempDir())...).Run(); err != nil {
		Missing(t, "a mount namespace: %v", err)
	}
	script := `set -e; mkdir disk; mount -t tmpfs -o size=256k none disk; "$@"; cp -r disk/. .`
	return slices.Concat([]string{"unshare"}, options, shellScript(script, command...))
}

// checkCauseIsTold checks what the report and the commands that read traces say.
func checkCauseIsTold(t *testing.T, r *Result, cause string) {
	t.Helper()
	output := filepath.Join(t.TempDir(), "trace")
	for _, command := range [][]string{{"report", "--all"}, {"waits"}, {"phases"}, {"export", "--format", "perfetto", "-o", output}} {
		outcome := RunCommand(t, slices.Concat([]string{testbed.Tool()}, command, []string{r.RunDir(t)})...)
		text := strings.Join(strings.Fields(outcome.Stdout+outcome.Stderr), " ")
		if !strings.Contains(text, cause) || strings.Contains(text, "--trace") || strings.Contains(text, "the job died") {
			t.Errorf("%s does not give the cause %q alone:\n%s", command[0], cause, Tail(outcome.Stdout+outcome.Stderr))
		}
	}
}

func TestATraceThatFillsTheDiskLeavesTheProfiles(t *testing.T) {
	for name, sends := range map[string]uint64{"even rank": 3 * 300_000, "late rank": 300_000, "late node": 300_000} {
		t.Run(name, func(t *testing.T) {
			way, form, _ := strings.Cut(name, " ")
			ForEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
				program := Compile(t, mpi, lostTraceSource)
				under := func(settings ...string) Job {
					return Job{Unprofiled: true, Command: onSmallDisk(t, mpi.Launch(3, settings, program, way))}
				}
				plain := Run(t, mpi, under())
				r := Run(t, mpi, under("LD_PRELOAD="+testbed.Library(), "COMMLENS_DIR=disk", "COMMLENS_FILES="+form, Tracing))
				CheckEqual(t, "the output", r.Stdout, plain.Stdout)
				for _, p := range r.Profiles(t) {
					CheckWhole(t, p)
				}
				CheckCalls(t, r.Report(t), map[string]Totals{"MPI_Send": {sends}, "MPI_Barrier": {9}, "MPI_Finalize": {3}})
				WantText(t, r.Stderr, 0, "cannot save profiles")
				checkCauseIsTold(t, r, "no space left on device")
			})
		})
	}
}

func TestATraceWhoseFolderIsRemovedIsAGap(t *testing.T) {
	ForEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		program := Compile(t, mpi, lostTraceSource)
		plain := Run(t, mpi, Job{Ranks: 2, Command: []string{program, "even"}, Unprofiled: true})
		r := RunTraced(t, mpi, 2, program, "remove")
		CheckEqual(t, "the output", r.Stdout, plain.Stdout)
		CheckCalls(t, r.Report(t), map[string]Totals{"MPI_Send": {2 * 300_000}})
		checkCauseIsTold(t, r, "its file was removed while the job ran")
	})
}

func TestTracesRemovedAfterTheJobAreNotTakenForNone(t *testing.T) {
	WithOneMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		r := RunTraced(t, mpi, 1, Compile(t, mpi, "../programs/traced.c"), "poll")
		Check(t, os.Remove(TracePath(r.RunDir(t), &format.Profile{WorldSize: 1})))
		WantText(t, RunCommand(t, testbed.Tool(), "waits", r.Dir).Stderr, 1, "removed afterwards")
	})
}
