package main

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"commlens/tests/testbed"
)

const (
	unprofiled = "unprofiled"
	floor      = "floor"
	commlens   = "commlens"
	ezTrace    = "EZTrace"
)

// profiler is one column of the table.
type profiler struct {
	name    string
	prefix  func(row) []string // what goes between env and the program
	records func(row) bool
}

type bench struct {
	options
	dir        string
	mpi, shmem *testbed.MPI
	profilers  []profiler // unprofiled and the floor come first
}

func newBench(o options) (*bench, error) {
	b := &bench{options: o}
	for _, mpi := range testbed.Installed() {
		if b.mpi == nil && !mpi.SHMEM && cmp.Or(o.mpiName, mpi.Name) == mpi.Name {
			b.mpi = mpi
		} else if b.mpi != nil && mpi.SHMEM && mpi.Family == b.mpi.Family {
			b.shmem = mpi
		}
	}
	if b.mpi == nil {
		return nil, fmt.Errorf("%s is not installed", cmp.Or(o.mpiName, "MPI"))
	}
	cpus, err := testbed.AllowedCPUs()
	if err != nil {
		return nil, err
	}
	if b.cpu < 0 {
		b.cpu = slices.Max(cpus)
	}

	always := func(row) bool { return true }
	b.profilers = []profiler{
		{unprofiled, func(row) []string { return nil }, always},
		{floor, func(r row) []string { return []string{"LD_PRELOAD=" + b.built(r, "-floor.so")} }, always},
		{commlens, func(r row) []string { return append([]string{"LD_PRELOAD=" + testbed.Library()}, r.settings...) }, always},
	}
	if path, err := exec.LookPath("eztrace"); err == nil && b.mpi.Prefix == "" {
		b.profilers = append(b.profilers, profiler{ezTrace,
			func(row) []string { return []string{path, "-t", b.mpi.Family} },
			func(r row) bool { return !r.isSHMEM() && !r.isFortran() }})
	} else {
		fmt.Fprintln(os.Stderr, "EZTrace is left out: it is not installed for this MPI")
	}
	for _, library := range o.libraries {
		if err := b.addLibrary(library); err != nil {
			return nil, fmt.Errorf("-library %s: %w", library, err)
		}
	}
	b.dir, err = os.MkdirTemp("", "commlens-bench-")
	return b, err
}

func (b *bench) addLibrary(argument string) error {
	name, path, named := strings.Cut(argument, "=")
	if !named {
		name, path = filepath.Base(argument), argument
	}
	if slices.ContainsFunc(b.profilers, func(p profiler) bool { return p.name == name }) {
		return fmt.Errorf("the name %s is taken; give another, as NAME=PATH", name)
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	functions, err := testbed.ExportedFunctions(path)
	b.profilers = append(b.profilers, profiler{name,
		func(row) []string { return []string{"LD_PRELOAD=" + path} },
		func(r row) bool { return functions[r.function] && (!r.isFortran() || functions["mpi_send_"]) }})
	return err
}

// mpiFor returns the library that a row runs on, or nil.
func (b *bench) mpiFor(r row) *testbed.MPI {
	if r.isSHMEM() {
		return b.shmem
	}
	return b.mpi
}

func (b *bench) canRun(r row) bool {
	return b.mpiFor(r) != nil && (!r.isFortran() || b.mpi.Fortran != "")
}

// built returns where something that is made from a row's source goes.
func (b *bench) built(r row, suffix string) string {
	return filepath.Join(b.dir, strings.TrimSuffix(r.source, filepath.Ext(r.source))+suffix)
}

// compile builds a row's program and its floor, unless they are there.
func (b *bench) compile(r row) (string, error) {
	program := b.built(r, "")
	if _, err := os.Stat(program); err == nil {
		return program, nil
	}
	sources := []string{programPath(r.source)}
	flags := []string{"-g", "-O2", "-pthread", "-Wall", "-Wextra", "-Werror", "-Wno-stringop-overflow", "-Wno-missing-field-initializers"}
	floorFlags := append([]string{programPath("floor.c"), "-shared", "-fPIC", "-fno-plt"}, flags...)
	switch {
	case r.isSHMEM():
		floorFlags = append(floorFlags, "-DSHMEM")
	case r.isFortran():
		sources, flags = append(sources, programPath(filepath.Base(program)+".c")), []string{"-g", "-O2"}
		// The last two keep equal calls at sites of their own.
		flags = append(flags, "-cpp", "-ffree-line-length-none", "-fno-crossjumping", "-fno-tree-tail-merge")
		floorFlags = append(floorFlags, "-DFORTRAN")
	}
	if err := b.mpiFor(r).Compile(program, append(sources, flags...)...); err != nil {
		return "", err
	}
	return program, b.mpiFor(r).Compile(b.built(r, "-floor.so"), floorFlags...)
}

// pinned returns the start of a command that runs under a profiler on one core.
// Every thread inherits the pinning, so the profiler's own share that core.
func (b *bench) pinned(prefix []string) []string {
	return append([]string{"taskset", "-c", strconv.Itoa(b.cpu), "env"}, prefix...)
}

func startOn(mpi *testbed.MPI, dir string, ranks int, limit time.Duration, command ...string) (*testbed.Process, error) {
	// A poll that yields would time the kernel's scheduler. Launchers that start
	// together race for a shared TMPDIR.
	environment := append(mpi.Environment(), "OMPI_MCA_mpi_yield_when_idle=0", "TMPDIR="+dir)
	return testbed.Start(dir, environment, limit, mpi.Launch(ranks, nil, command...)...)
}

// succeeded waits for a process, and makes an error of any status but 0.
func succeeded(process *testbed.Process) (testbed.Outcome, error) {
	outcome, err := process.Wait()
	if err == nil && outcome.Status != 0 {
		err = fmt.Errorf("status %d\n%s%s", outcome.Status, outcome.Stdout, outcome.Stderr)
	}
	return outcome, err
}
