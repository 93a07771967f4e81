// Package tests holds the end-to-end tests: real programs, on real MPIs, under
// the library and the tool of a build folder. docs/testing.md is the guide.
package tests

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"commlens/tests/testbed"
)

// scratch holds the compiled programs.
var scratch string

func TestMain(m *testing.M) {
	var err error
	if scratch, err = os.MkdirTemp("", "commlens-tests-"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	status := m.Run()
	_ = os.RemoveAll(scratch)
	os.Exit(status)
}

// missing ends a test whose testbed is not installed: a failure in CI, and a
// skip elsewhere. A feature that an MPI does not have is a plain t.Skip.
func missing(t *testing.T, format string, arguments ...any) {
	t.Helper()
	if ci := strings.ToLower(os.Getenv("CI")); ci != "" && ci != "0" && ci != "false" {
		t.Fatalf("missing testbed: "+format, arguments...)
	}
	t.Skipf("missing testbed: "+format, arguments...)
}

// needCommand returns the path of a command that the test cannot do without.
func needCommand(t *testing.T, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		missing(t, "%v", err)
	}
	return path
}

// needFile returns the first file that matches a pattern.
func needFile(t *testing.T, pattern string) string {
	t.Helper()
	matches, _ := filepath.Glob(pattern)
	if len(matches) == 0 {
		missing(t, "no file matches %s", pattern)
	}
	return matches[0]
}

// needDebian skips a test of Debian's programs on an MPI that they do not use.
func needDebian(t *testing.T, mpi *testbed.MPI) {
	t.Helper()
	if !strings.HasSuffix(mpi.CC, "."+mpi.Family) {
		t.Skipf("%s is not Debian's", mpi.CC)
	}
}

// withLibrary runs body as a subtest on the library of that name.
func withLibrary(t *testing.T, name string, body func(*testing.T, *testbed.MPI)) {
	t.Helper()
	t.Run(name, func(t *testing.T) {
		for _, mpi := range testbed.Installed() {
			if mpi.Name == name {
				body(t, mpi)
				return
			}
		}
		if prefix := os.Getenv(testbed.PrefixVariable); prefix != "" && len(testbed.Installed()) > 0 {
			t.Skipf("%s does not hold %s", prefix, name)
		}
		missing(t, "%s is not installed", name)
	})
}

// forEachMPI runs body as a subtest on each MPI.
func forEachMPI(t *testing.T, body func(*testing.T, *testbed.MPI)) {
	t.Helper()
	withLibrary(t, testbed.OpenMPI, body)
	withLibrary(t, testbed.MPICH, body)
	for _, mpi := range testbed.Installed() {
		if !mpi.SHMEM && mpi.Name != mpi.Family {
			withLibrary(t, mpi.Name, body)
		}
	}
}

// withOneMPI runs body on the first MPI, for what does not depend on the MPI.
func withOneMPI(t *testing.T, body func(*testing.T, *testbed.MPI)) {
	t.Helper()
	name := testbed.OpenMPI
	if installed := testbed.Installed(); len(installed) > 0 {
		name = installed[0].Name
	}
	withLibrary(t, name, body)
}

// forEachSHMEM runs body as a subtest on each OpenSHMEM.
func forEachSHMEM(t *testing.T, body func(*testing.T, *testbed.MPI)) {
	t.Helper()
	withLibrary(t, "oshmem", body)
}

// forEachLibrary runs body on each MPI and each OpenSHMEM.
func forEachLibrary(t *testing.T, body func(*testing.T, *testbed.MPI)) {
	t.Helper()
	forEachMPI(t, body)
	forEachSHMEM(t, body)
}

var compiled sync.Map // a command line → func() (string, error)

// compile builds a program, once for each MPI and list of arguments, and
// returns its path. The arguments are sources, relative to tests/, and flags.
// The program is named after its last source. -O0 keeps each call on its own
// line and in its own frame; a later flag overrides it.
func compile(t *testing.T, mpi *testbed.MPI, arguments ...string) string {
	t.Helper()
	if mpi.Compiler(arguments...) == "" {
		if mpi.Name != mpi.Family {
			t.Skipf("%s has no binding for %v", mpi.Name, arguments)
		}
		missing(t, "%s has no compiler for %v", mpi.Name, arguments)
	}
	line := []string{"-g", "-O0", "-I" + filepath.Join(testbed.Root(), "include")}
	var name string
	for _, argument := range arguments {
		extension := filepath.Ext(argument)
		if !strings.HasPrefix(argument, "-") && slices.Contains([]string{".c", ".cc", ".cpp", ".f", ".f90"}, strings.ToLower(extension)) {
			name = strings.TrimSuffix(filepath.Base(argument), extension)
			argument, _ = filepath.Abs(argument)
		}
		line = append(line, argument)
	}
	if mpi.Compiler(arguments...) != mpi.Fortran {
		// GCC takes MPICH's MPI_STATUSES_IGNORE for an array that is too short.
		line = append([]string{"-Wall", "-Wextra", "-Werror", "-Wfatal-errors", "-Wno-stringop-overflow"}, line...)
	}
	if slices.Contains(arguments, "-shared") {
		name += ".so"
	}
	build, _ := compiled.LoadOrStore(fmt.Sprintf("%s %q", mpi.Name, line), sync.OnceValues(func() (string, error) {
		folder, err := os.MkdirTemp(scratch, mpi.Name+"-")
		if err != nil {
			return "", err
		}
		output := filepath.Join(folder, name)
		return output, mpi.Compile(output, line...)
	}))
	program, err := build.(func() (string, error))()
	check(t, err)
	return program
}

// compileEither builds a program that uses programs/either.h.
func compileEither(t *testing.T, mpi *testbed.MPI, arguments ...string) string {
	t.Helper()
	if mpi.SHMEM {
		arguments = append([]string{"-DSHMEM"}, arguments...)
	}
	return compile(t, mpi, arguments...)
}

func barrierOf(mpi *testbed.MPI) string {
	if mpi.SHMEM {
		return "shmem_barrier_all"
	}
	return "MPI_Barrier"
}

// compilePlain builds a program that links no MPI.
func compilePlain(t *testing.T, name string, arguments ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	for i, argument := range arguments {
		if strings.HasPrefix(argument, "programs/") {
			arguments[i] = filepath.Join("tests", argument)
		}
	}
	outputOf(t, append([]string{"gcc", "-Wall", "-Wextra", "-Werror", "-o", path}, arguments...)...)
	return path
}

// check ends the test at an error.
func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// checkEqual compares what is printed alike when it is equal, such as maps.
func checkEqual[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}

func wantText(t *testing.T, text string, count int, part string) {
	t.Helper()
	if got := strings.Count(text, part); got != count {
		t.Errorf("got %q %d times, want %d, in:\n%s", part, got, count, tail(text))
	}
}

func readText(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	check(t, err)
	return string(text)
}

func writeScript(t *testing.T, path, text string) string {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o777))
	check(t, os.WriteFile(path, []byte(text), 0o777))
	return path
}

// writeMPICC puts an mpicc in a folder, which works as compile does even for conda's MPIs.
func writeMPICC(t *testing.T, mpi *testbed.MPI, dir string) string {
	t.Helper()
	script := "#!/bin/sh\nOMPI_CC=gcc MPICH_CC=gcc exec " + mpi.CC + ` "$@"`
	if mpi.Prefix != "" {
		script += " -Wl,-rpath," + filepath.Join(mpi.Prefix, "lib")
	}
	return writeScript(t, filepath.Join(dir, "mpicc"), script)
}

// lineOf returns the number of the one line of a source that holds marker.
func lineOf(t *testing.T, source, marker string) int {
	t.Helper()
	text := readText(t, source)
	if count := strings.Count(text, marker); count != 1 {
		t.Fatalf("%s holds %q %d times, want once", source, marker, count)
	}
	before, _, _ := strings.Cut(text, marker)
	return strings.Count(before, "\n") + 1
}
