package tests

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"commlens/tests/testbed"
)

func TestEveryFunctionIsWrappedOrListed(t *testing.T) {
	var build struct {
		Backends []struct {
			LeftOut []struct{ Name, Reason string } `json:"left_out"`
		}
	}
	check(t, json.Unmarshal([]byte(readText(t, testbed.Build("share", "commlens", "build.json"))), &build))
	covered, err := testbed.ExportedFunctions(testbed.Library())
	check(t, err)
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
		path := regexp.MustCompile(library + `\.so\S* => (\S+)`).FindStringSubmatch(outputOf(t, "ldd", program))
		if path == nil {
			t.Fatalf("%s does not link %s", program, library)
		}
		exported, err := testbed.ExportedFunctions(path[1])
		check(t, err)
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
	forEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		verify(t, compile(t, mpi, "programs/mappings.c"), `libmpi(?:ch|_abi)?`)
	})
	forEachSHMEM(t, func(t *testing.T, shmem *testbed.MPI) {
		verify(t, compile(t, shmem, "programs/shmem_heap.c"), `liboshmem`)
	})
}

func TestRanksCarryNoToolCode(t *testing.T) {
	forbidden := regexp.MustCompile(`^(net|os/exec|database/sql|commlens/.*internal)(/|$)`)
	packages := outputOf(t, "go", "list", "-deps", "./shim")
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
	outputOf(t, "cmake", "--install", testbed.Build(), "--prefix", installed)
	check(t, os.Rename(installed, moved))
	for _, header := range []string{"commlens.h", "commlens.f90"} {
		if readText(t, filepath.Join(moved, "include", header)) != readText(t, filepath.Join("../include", header)) {
			t.Errorf("the installed %s is not the checkout's", header)
		}
	}
	forEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		command := []string{filepath.Join(moved, "bin", "commlens"), "run", "--", compile(t, mpi, "programs/mappings.c")}
		r := run(t, mpi, job{Ranks: 1, Command: command, Unprofiled: true})
		if !strings.Contains(r.Stdout, filepath.Join(moved, "lib", "libcommlens.so")) || strings.Contains(r.Stdout, testbed.Build()) {
			t.Errorf("the rank does not use the moved tree alone: %q", regexp.MustCompile(`\S*libcommlens.*`).FindAllString(r.Stdout, -1))
		}
		checkCalls(t, r.report(t), map[string]totals{"MPI_Barrier": {1}})
	})
}
