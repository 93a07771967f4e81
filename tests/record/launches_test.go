package record

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"commlens/profiler/format"
	. "commlens/tests/internal/harness"
	"commlens/tests/testbed"
)

const launchedSource = "programs/barrier.c"

func TestSecretsStayOutOfRunsAndPages(t *testing.T) {
	WithOneMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		program := Compile(t, mpi, launchedSource)
		command := []string{program, "--password", "hunter2", "--api-key=hunter2", "ada:hunter2@db", "-n", "4"}
		r := Run(t, mpi, Job{Ranks: 1, Command: command})
		CheckEqual(t, "the stored command", r.Profiles(t)[0].Process.Command,
			[]string{program, "--password", "***", "--api-key=***", "ada:***@db", "-n", "4"})

		page := RunCommand(t, testbed.Tool(), "report", r.RunDir(t), "--html", "-")
		WantText(t, page.Stdout, 0, "hunter2")
		WantText(t, page.Stderr, 1, "lines of source code")
		page = RunCommand(t, testbed.Tool(), "report", r.RunDir(t), "--html", "-", "--no-source")
		WantText(t, page.Stderr, 0, "source code")

		r = Run(t, mpi, Job{Unprofiled: true,
			Command: slices.Concat([]string{testbed.Tool(), "run", "--no-arguments", "--"}, mpi.Launch(1, nil, command...))})
		CheckEqual(t, "the command without arguments", r.Profiles(t)[0].Process.Command, []string{program})
	})
}

// checkMixing launches a job twice, and puts a rank of the second run into the first.
func checkMixing(t *testing.T, mpi *testbed.MPI, job Job) (names [2]string) {
	t.Helper()
	var runs [2]string
	for i := range runs {
		runs[i] = Run(t, mpi, job).RunDir(t)
		names[i] = filepath.Base(runs[i])
		CheckEqual(t, "the complaints about one launch", RunCommand(t, testbed.Tool(), "report", runs[i]).Stderr, "")
	}
	last := format.RankPath(2, 3, format.ProfileSuffix)
	Check(t, os.Rename(filepath.Join(runs[1], last), filepath.Join(runs[0], last)))
	WantText(t, RunCommand(t, testbed.Tool(), "report", runs[0]).Stderr, 1, last+": it is from another launch")
	return names
}

func TestARankOfAnotherLaunchIsNoticed(t *testing.T) {
	ForEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		checkMixing(t, mpi, Job{Ranks: 3, Command: []string{Compile(t, mpi, launchedSource)}})
	})
}

// Without its own variables, Hydra is like Flux: a daemon on each node, and PMI_FD.
// Rank 1 starts late, under a shell of its own, and with other arguments.
func TestLaunchesWithOneIDAreToldApart(t *testing.T) {
	WithLibrary(t, testbed.MPICH, func(t *testing.T, mpi *testbed.MPI) {
		script := WriteScript(t, filepath.Join(t.TempDir(), "start"), strings.Join([]string{
			"#!/bin/sh", "unset HYDI_CONTROL_FD MPI_LOCALRANKID", "export FLUX_JOB_ID=f1",
			`[ "$PMI_RANK" = 1 ] || exec "$1"`, "sleep 0.3", `"$1" other`, "exit",
		}, "\n"))
		names := checkMixing(t, mpi, Job{Ranks: 3, Command: []string{script, Compile(t, mpi, launchedSource)}})
		CheckEqual(t, "the second launch's name", names[1], names[0])
	})
}
