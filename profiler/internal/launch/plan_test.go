package launch

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"commlens/profiler/internal/launch/install"
	"commlens/profiler/internal/runtest"
)

// fakeTree returns an installation, and puts files on the PATH that identify
// takes for launchers. The real ones are run by the end-to-end tests.
func fakeTree(t *testing.T, name string) (tree install.Tree, library string) {
	root := filepath.Join(t.TempDir(), name)
	for file, content := range map[string]string{
		"lib/libcommlens.so": "", "bin/srun": "", "bin/mpirun.4": "\x7fELF orte_submit_init",
		"bin/mpirun.5": "\x7fELF prterun", "bin/mpiexec": "\x7fELF HYDRA_", "bin/mpirun": "#!/bin/sh",
		"bin/mpiexec.intel": "\x7fELF HYDRA_ libmpi_ilp64.so", "bin/app": "", "bin/ssh": "",
	} {
		runtest.Check(t, os.MkdirAll(filepath.Dir(filepath.Join(root, file)), 0o777))
		runtest.Check(t, os.WriteFile(filepath.Join(root, file), []byte(content), 0o777))
	}
	t.Setenv("PATH", root+"/bin")
	return install.Tree{Tool: root + "/bin/commlens"}, root + "/lib/libcommlens.so"
}

func TestLauncherOptions(t *testing.T) {
	tree, library := fakeTree(t, "tree")
	const exports = "-x LD_PRELOAD -x COMMLENS_DIR -x COMMLENS_LAUNCH"
	const names = "LD_PRELOAD,COMMLENS_DIR,COMMLENS_LAUNCH"
	for command, want := range map[string]string{
		"time mpirun.4 -x A a : -n 2 b":          "time mpirun.4 " + exports + " -x A a : " + exports + " -n 2 b",
		"mpirun.5 -x LD_PRELOAD=mine.so a":       "mpirun.5 -x COMMLENS_DIR -x COMMLENS_LAUNCH -x LD_PRELOAD=mine.so:LIB a",
		"mpirun.4 --mca mca_base_env_list A;B a": "mpirun.4 --mca mca_base_env_list A;B a",
		"mpiexec -genv LD_PRELOAD mine.so a": "mpiexec -genv COMMLENS_DIR " +
			"/runs -genv COMMLENS_LAUNCH id -genv LD_PRELOAD mine.so:LIB a",
		"srun -n 2 a":                            "srun -n 2 a",
		"srun --export=NONE a":                   "srun --export=" + names + " a",
		"srun --export A=1 a":                    "srun --export A=1," + names + " a",
		"srun --export=ALL,LD_PRELOAD=mine.so a": "srun --export=ALL,LD_PRELOAD=mine.so:LIB a",
		"mpirun -n 2 a":                          "mpirun -n 2 a",
	} {
		plan, err := Prepare(tree, strings.Fields(command), Environment{"COMMLENS_DIR=/runs", "COMMLENS_LAUNCH=id"})
		runtest.Check(t, err)
		runtest.Equal(t, command, strings.ReplaceAll(strings.Join(plan.Command, " "), library, "LIB"), want)
	}
}

func TestIntelOptionsThatReplaceThePreload(t *testing.T) {
	tree, library := fakeTree(t, "tree")
	const settings = "-genv COMMLENS_DIR /runs -genv COMMLENS_LAUNCH id "
	for options, want := range map[string]string{
		"-ilp64 -n 2 app":                     settings + "-genv LD_PRELOAD LIB:libmpi_ilp64.so -n 2 app",
		"-bootstrap ssh -check_mpi app":       settings + "-genv LD_PRELOAD LIB:libVTmc.so -bootstrap ssh app",
		"-check_mpi mine.so app":              settings + "-genv LD_PRELOAD LIB:mine.so app",
		"-genv LD_PRELOAD=lost.so -ilp64 app": settings + "-genv LD_PRELOAD=LIB:libmpi_ilp64.so app",
		"app -ilp64 ssh":                      "-genv LD_PRELOAD LIB " + settings + "app -ilp64 ssh",
		"/elsewhere/app -trace":               "-genv LD_PRELOAD LIB " + settings + "/elsewhere/app -trace",
	} {
		plan, err := Prepare(tree, strings.Fields("mpiexec.intel "+options),
			Environment{"COMMLENS_DIR=/runs", "COMMLENS_LAUNCH=id"})
		runtest.Check(t, err)
		runtest.Equal(t, options, strings.ReplaceAll(strings.Join(plan.Command[1:], " "), library, "LIB"), want)
	}
}

func TestInsideOrOutside(t *testing.T) {
	tree, _ := fakeTree(t, "tree")
	for _, c := range []struct {
		environ, command string
		inside           bool
	}{
		{"", "app", false},
		{"PMI_RANK=3", "app", true},
		{"SLURM_PROCID=0 SLURM_STEP_ID=0", "app", true},
		{"SLURM_PROCID=0", "job.sh", false},                          // a batch script
		{"SLURM_PROCID=0 SLURM_STEP_ID=4294967290", "job.sh", false}, // salloc
		{"SLURM_PROCID=0 SLURM_STEP_ID=0", "mpirun app", false},      // srun --pty bash
	} {
		plan, err := Prepare(tree, strings.Fields(c.command), strings.Fields(c.environ))
		runtest.Check(t, err)
		runtest.Equal(t, c.environ+" "+c.command, plan.InRank, c.inside)
		_, named := plan.Environ.Lookup(launchVariable)
		runtest.Equal(t, "a launch id is made", named, !c.inside)
	}
}

func TestEnvironment(t *testing.T) {
	tree, library := fakeTree(t, "tree")
	plan, err := Prepare(tree, []string{"job.sh"},
		Environment{
			"LD_PRELOAD=asan.so /old/libcommlens.so", "COMMLENS_DIR=runs", "SLURM_EXPORT_ENV=NONE", agentVariable + "=nice",
		})
	runtest.Check(t, err)
	dir, _ := filepath.Abs("runs")
	runtest.Equal(t, "preload", plan.Environ.Get(preloadVariable), "asan.so:"+library)
	runtest.Equal(t, "folder", plan.Dir(), dir)
	runtest.Equal(t, "Slurm", plan.Environ.Get("SLURM_EXPORT_ENV"), "LD_PRELOAD,COMMLENS_DIR,COMMLENS_LAUNCH")
	runtest.Equal(t, "agent", plan.Environ.Get(agentVariable), tree.Tool+" start-rank nice")

	tree, library = fakeTree(t, "my tools")
	plan, err = Prepare(tree, []string{"mpirun.4", "app"}, nil)
	runtest.Check(t, err)
	runtest.Equal(t, "a path with a space", []string{plan.Environ.Get(preloadVariable), plan.Environ.Get(libraryPath)},
		[]string{"libcommlens.so", filepath.Dir(library)})
	runtest.Contains(t, strings.Join(plan.Command, " "), "-x LD_LIBRARY_PATH")
}
