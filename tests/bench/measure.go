package main

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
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
		{floor, func(r row) []string { return []string{"LD_PRELOAD=" + b.built(r, "floor.so")} }, always},
		{commlens, func(r row) []string { return append([]string{"LD_PRELOAD=" + testbed.Library()}, r.settings...) }, always},
	}
	if path, err := exec.LookPath("eztrace"); err == nil && b.mpi.Prefix == "" {
		b.profilers = append(b.profilers, profiler{"EZTrace",
			func(row) []string { return []string{path, "-t", b.mpi.Family} },
			func(r row) bool { return !r.isSHMEM() }})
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
		func(r row) bool { return functions[r.function] }})
	return err
}

// mpiFor returns the library that a row runs on, or nil.
func (b *bench) mpiFor(r row) *testbed.MPI {
	if r.isSHMEM() {
		return b.shmem
	}
	return b.mpi
}

func (b *bench) built(r row, name string) string {
	return filepath.Join(b.dir, b.mpiFor(r).Name+"-"+name)
}

// compile builds a row's program and its floor, unless they are there.
func (b *bench) compile(r row) (string, error) {
	program := b.built(r, strings.TrimSuffix(r.source, filepath.Ext(r.source)))
	if _, err := os.Stat(program); err == nil {
		return program, nil
	}
	flags := []string{"-g", "-O2", "-Wall", "-Wextra", "-Werror", "-Wno-stringop-overflow"}
	if r.isSHMEM() {
		flags = append(flags, "-DSHMEM")
	}
	if err := b.mpiFor(r).Compile(program, append([]string{programPath(r.source)}, flags...)...); err != nil {
		return "", err
	}
	return program, b.mpiFor(r).Compile(b.built(r, "floor.so"), append([]string{programPath("floor.c"), "-shared", "-fPIC", "-fno-plt"}, flags...)...)
}

var figure = regexp.MustCompile(`ns_per_call (\S+)`)

// measure launches one cell, and returns the nanoseconds of a call.
func (b *bench) measure(r row, p profiler) (float64, error) {
	program, err := b.compile(r)
	if err != nil {
		return 0, err
	}
	dir, err := os.MkdirTemp(b.dir, "")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(dir)

	// Every thread inherits the pinning, so a profiler's worker shares the core.
	mpi := b.mpiFor(r)
	command := slices.Concat([]string{"taskset", "-c", strconv.Itoa(b.cpu), "env"}, p.prefix(r),
		[]string{program, r.name, fmt.Sprint(b.duration.Seconds())})
	// A poll that yields would time the kernel's scheduler.
	environment := append(mpi.Environment(), "OMPI_MCA_mpi_yield_when_idle=0")
	process, err := testbed.Start(dir, environment, time.Minute+20*b.duration, mpi.Launch(1, nil, command...)...)
	if err != nil {
		return 0, err
	}
	outcome, err := process.Wait()
	if err != nil {
		return 0, err
	}
	match := figure.FindStringSubmatch(outcome.Stdout)
	if outcome.Status != 0 || match == nil {
		return 0, fmt.Errorf("status %d\n%s%s", outcome.Status, outcome.Stdout, outcome.Stderr)
	}
	if p.name == commlens {
		if err := checkRecorded(dir, r.function); err != nil {
			return 0, fmt.Errorf("%w\n%s", err, outcome.Stderr)
		}
	}
	return strconv.ParseFloat(match[1], 64)
}

// checkRecorded makes sure that commlens was not fast because it stood aside.
func checkRecorded(dir, function string) error {
	report, err := exec.Command(testbed.Tool(), "report", dir, "--json").Output()
	if err != nil {
		return fmt.Errorf("no report: %w", err)
	}
	if !strings.Contains(string(report), strconv.Quote(function)) {
		return fmt.Errorf("the report has no %s", function)
	}
	return nil
}
