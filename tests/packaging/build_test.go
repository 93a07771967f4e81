package packaging

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	. "commlens/tests/internal/harness"
	"commlens/tests/testbed"
)

func TestEveryFunctionIsWrappedOrListed(t *testing.T) {
	var build struct {
		Backends []struct {
			LeftOut []struct{ Name, Reason string } `json:"left_out"`
		}
	}
	Check(t, json.Unmarshal([]byte(ReadText(t, testbed.Build("share", "commlens", "build.json"))), &build))
	covered, err := testbed.ExportedFunctions(testbed.Library())
	Check(t, err)
	for _, backend := range build.Backends {
		for _, function := range backend.LeftOut {
			if function.Reason == "" {
				t.Errorf("%s is left out without a reason", function.Name)
			}
			covered[function.Name] = true
		}
	}
	// A Fortran name is in capitals, or ends in _ or _f.
	cName, fortranName := regexp.MustCompile(`^(MPI_.*[a-z]|shmem_)`), regexp.MustCompile(`_f?$`)
	verify := func(t *testing.T, program, library string) {
		path := regexp.MustCompile(library + `\.so\S* => (\S+)`).FindStringSubmatch(OutputOf(t, "ldd", program))
		if path == nil {
			t.Fatalf("%s does not link %s", program, library)
		}
		exported, err := testbed.ExportedFunctions(path[1])
		Check(t, err)
		functions := 0
		for name := range exported {
			if cName.MatchString(name) && !fortranName.MatchString(name) {
				if functions++; !covered[name] {
					t.Errorf("%s is neither wrapped nor listed", name)
				}
			}
		}
		if functions < 300 {
			t.Errorf("found only %d functions in %s", functions, path[1])
		}
	}
	ForEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		verify(t, Compile(t, mpi, "programs/mappings.c"), `libmpi(?:ch|_abi)?`)
	})
	ForEachSHMEM(t, func(t *testing.T, shmem *testbed.MPI) {
		verify(t, Compile(t, shmem, "../programs/shmem_heap.c"), `liboshmem`)
	})
}

func TestRanksCarryNoToolCode(t *testing.T) {
	forbidden := regexp.MustCompile(`^(net|os/exec|database/sql|commlens/profiler/internal)(/|$)`)
	packages := OutputOf(t, "go", "list", "-deps", "./shim")
	if !strings.Contains(packages, "commlens/profiler/format\n") {
		t.Fatalf("the shim does not depend on the file format:\n%s", packages)
	}
	for name := range strings.FieldsSeq(packages) {
		if forbidden.MatchString(name) {
			t.Errorf("every rank would carry %s", name)
		}
	}
}

func TestInstalledTreeWorksAfterAMove(t *testing.T) {
	installed, moved := filepath.Join(t.TempDir(), "installed"), filepath.Join(t.TempDir(), "moved")
	OutputOf(t, "cmake", "--install", testbed.Build(), "--prefix", installed)
	Check(t, os.Rename(installed, moved))
	for _, header := range []string{"commlens.h", "commlens.f90"} {
		if ReadText(t, filepath.Join(moved, "include", header)) != ReadText(t, filepath.Join("../../include", header)) {
			t.Errorf("the installed %s is not the checkout's", header)
		}
	}
	ForEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		command := []string{filepath.Join(moved, "bin", "commlens"), "run", "--", Compile(t, mpi, "programs/mappings.c")}
		r := Run(t, mpi, Job{Ranks: 1, Command: command, Unprofiled: true})
		if !strings.Contains(r.Stdout, filepath.Join(moved, "lib", "libcommlens.so")) || strings.Contains(r.Stdout, testbed.Build()) {
			t.Errorf("the rank does not use the moved tree alone: %q", regexp.MustCompile(`\S*libcommlens.*`).FindAllString(r.Stdout, -1))
		}
		CheckCalls(t, r.Report(t), map[string]Totals{"MPI_Barrier": {1}})
	})
}
