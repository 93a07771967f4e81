package harmless

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	. "commlens/tests/internal/harness"
	"commlens/tests/testbed"
)

// agent stands in for ssh. It runs the command on this machine, in another
// folder and with nothing of the launcher's environment.
const agent = `#!/bin/sh
while [ "${1#-}" != "$1" ]; do shift; done
shift
cd /
exec env -i PATH=/usr/bin:/bin HOME=/nowhere TMPDIR="$(mktemp -d)" NODE=remote UCX_TLS=sm,self UCX_NET_DEVICES=lo sh -c "$*"
`

// ownNetwork runs a command in a network namespace with one interface besides
// loopback, without which the daemons of Open MPI 5 do not start.
var ownNetwork = []string{"unshare", "--net", "sh", "-ec", `ip link set lo up; ip link add v0 type veth peer name v1
ip address add 10.9.9.1/24 dev v0; ip link set v0 up; ip link set v1 up; exec "$@"`, "sh"}

// remoteLauncher returns a launcher that starts all ranks through the agent, and
// the command to run commlens under.
func remoteLauncher(t *testing.T, mpi *testbed.MPI) (prefix, launcher []string) {
	path := WriteScript(t, filepath.Join(t.TempDir(), "agent"), agent)
	switch {
	case mpi.Family == testbed.MPICH:
		return nil, []string{mpi.Launcher, "-launcher", "rsh", "-launcher-exec", path, "-hosts", "127.0.0.2"}
	case mpi.Major < 5:
		return nil, []string{mpi.Launcher, "--mca", "plm_rsh_agent", path, "--host", "127.0.0.2:2"}
	}
	if err := exec.Command(ownNetwork[0], append(ownNetwork[1:], "true")...).Run(); err != nil {
		Missing(t, "a network namespace: %v", err)
	}
	return ownNetwork, []string{mpi.Launcher, "--prtemca", "plm_ssh_agent", path, "--prtemca", "prte_if_include", "v0", "--host", "10.9.9.2:2"}
}

func TestRunReachesOtherNodes(t *testing.T) {
	for _, c := range []struct {
		name, family, options string
		env                   string // for commlens
		parameters            string // the user's mca-params.conf
		script                bool
		preload               string // the user's own
	}{
		{name: "MPMD", family: testbed.OpenMPI, options: "-x MINE -n 1 APP : -x MINE -n 1 APP"},
		{name: "own preload", family: testbed.OpenMPI, options: "-x MINE -x LD_PRELOAD=libm.so.6 -n 2 APP", preload: "libm.so.6:"},
		{name: "list option", family: testbed.OpenMPI, options: "--mca mca_base_env_list MINE -n 1 APP : -n 1 APP"},
		{name: "list variable", family: testbed.OpenMPI, options: "-n 2 APP", env: "OMPI_MCA_mca_base_env_list=MINE"},
		{name: "list file", family: testbed.OpenMPI, options: "-n 2 APP", parameters: "mca_base_env_list = MINE\n"},
		{name: "script", family: testbed.OpenMPI, options: "-x MINE -n 1 APP : -x MINE -n 1 APP", script: true},
		{name: "MPMD", family: testbed.MPICH, options: "-n 1 APP : -n 1 APP", env: "LD_PRELOAD=libm.so.6", preload: "libm.so.6:"},
		{name: "own list", family: testbed.MPICH, options: "-genvlist MINE -n 2 APP"},
		{name: "own preload", family: testbed.MPICH, options: "-env LD_PRELOAD libm.so.6 -n 2 APP", preload: "libm.so.6:"},
		{name: "script", family: testbed.MPICH, options: "-n 2 APP", script: true},
	} {
		t.Run(c.name, func(t *testing.T) {
			WithLibrary(t, c.family, func(t *testing.T, mpi *testbed.MPI) {
				home := t.TempDir()
				WriteScript(t, filepath.Join(home, ".openmpi", "mca-params.conf"), c.parameters)
				prefix, command := remoteLauncher(t, mpi)
				command = append(command, strings.Fields(strings.ReplaceAll(c.options, "APP", Compile(t, mpi, "programs/launched.c")))...)
				if c.script {
					command = []string{WriteScript(t, filepath.Join(home, "job.sh"), strings.Join(command, " "))}
				}
				r := Run(t, mpi, Job{
					Command:    slices.Concat(prefix, []string{testbed.Tool(), "run", "--dir", "my runs", "--depth", "3", "--"}, command),
					Unprofiled: true, Env: append(strings.Fields(c.env), "MINE=kept", "HOME="+home),
				})
				library, err := filepath.EvalSymlinks(filepath.Dir(testbed.Library()))
				Check(t, err)
				WantText(t, r.Stdout, 2, "node=remote mine=kept preload="+c.preload+library+"/libcommlens.so\n")
				WantText(t, r.Stdout, 2, "\n")
				WantText(t, r.Stderr, 1, "launched: 2 ranks on 1 host")
				r.Dir = filepath.Join(r.Dir, "my runs")
				for _, profile := range r.Profiles(t) {
					if depth := profile.Process.Settings["COMMLENS_DEPTH"]; depth != "3" {
						t.Errorf("rank %d got the depth %q", profile.Rank, depth)
					}
				}
			})
		})
	}
}

func TestRunInsideTheLauncher(t *testing.T) {
	ForEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		r := Run(t, mpi, Job{Ranks: 2, Unprofiled: true, Command: []string{testbed.Tool(), "run", "--", Compile(t, mpi, "programs/launched.c")}})
		WantText(t, r.Stderr, 0, "Efficiency")
		if count := r.Report(t).Call("MPI_Barrier").Count; count != 2 {
			t.Errorf("got %d barriers, want 2", count)
		}
	})
}

func TestRunSummarisesOnlyItsOwnRuns(t *testing.T) {
	WithOneMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		app, dir := Compile(t, mpi, "programs/launched.c"), t.TempDir()
		// A link, as in ~/bin, and a copy of the tree whose path has a space.
		moved := filepath.Join(dir, "my tools")
		Check(t, os.Mkdir(moved, 0o777))
		OutputOf(t, "cp", "-a", testbed.Build("bin"), testbed.Build("lib"), moved)
		tool := filepath.Join(dir, "link")
		Check(t, os.Symlink(filepath.Join(moved, "bin", "commlens"), tool))

		first := Launch(t, mpi, Job{Dir: dir, Unprofiled: true, Command: append([]string{tool, "run"}, mpi.Launch(1, nil, app, "7")...)})
		if WantText(t, first.Stderr, 1, "launched: 1 rank on"); first.Status != 7 {
			t.Errorf("got the status %d, want 7", first.Status)
		}
		twice := strings.Repeat(strings.Join(mpi.Launch(2, nil, app), " ")+";", 2)
		second := Run(t, mpi, Job{Dir: dir, Unprofiled: true, Command: []string{testbed.Tool(), "run", "sh", "-c", twice}})
		WantText(t, second.Stderr, 2, "launched: 2 ranks on")
		WantText(t, second.Stderr, 2, "Efficiency")
	})
}

func TestRunPassesSignalsOn(t *testing.T) {
	WithOneMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		for script, want := range map[string]int{
			`trap "exit 42" TERM; echo ready; while :; do sleep 0.05; done`: 42,
			`echo ready; exec sleep 60`:                                     128 + int(syscall.SIGTERM),
		} {
			job := Start(t, mpi, Job{Unprofiled: true, Command: []string{testbed.Tool(), "run", "sh", "-c", script}})
			job.Await(t, "the script", func() bool { return job.Stdout() != "" })
			Check(t, job.Signal(syscall.SIGTERM))
			if got := job.Finish(t).Status; got != want {
				t.Errorf("%s: got the status %d, want %d", script, got, want)
			}
		}
	})
}

// A second SIGTERM makes mpirun quit and leave its ranks behind.
func TestRunDoesNotRepeatASignalToItsGroup(t *testing.T) {
	WithOneMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		const script = `trap "echo signalled" TERM; kill -TERM 0; for i in 1 2 3 4 5 6 7 8; do sleep 0.1; done`
		r := Run(t, mpi, Job{Unprofiled: true, Command: []string{NeedCommand(t, "setsid"), "--wait", testbed.Tool(), "run", "sh", "-c", script}})
		WantText(t, r.Stdout, 1, "signalled")
	})
}

func TestRunSaysWhyThereIsNoProfile(t *testing.T) {
	WithOneMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		for _, c := range []struct {
			command []string
			status  int
			reason  string
		}{
			{mpi.Launch(1, nil, "true"), 0, "needs no MPI"},
			{[]string{"--dir", "/dev/null/runs", Compile(t, mpi, "programs/launched.c")}, 0, "runs cannot be written to /dev/null/runs"},
			{[]string{"./absent"}, 127, "cannot run ./absent"},
		} {
			r := Launch(t, mpi, Job{Unprofiled: true, Command: append([]string{testbed.Tool(), "run"}, c.command...)})
			if WantText(t, r.Stderr, 1, c.reason); r.Status != c.status {
				t.Errorf("%v: got the status %d, want %d", c.command, r.Status, c.status)
			}
		}
	})
}

func TestDoctorRecognisesEachLibrary(t *testing.T) {
	ForEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		backend := strings.Replace(mpi.Name, "mpich-abi", "mpiabi", 1)
		text := OutputOf(t, testbed.Tool(), "doctor", "--json", Compile(t, mpi, "programs/launched.c"))
		WantText(t, text, 1, "supported by the "+backend+" backend")
	})
}
