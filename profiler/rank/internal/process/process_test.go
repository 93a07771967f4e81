package process

import (
	"debug/elf"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"commlens/profiler/config"
	"commlens/profiler/format"
)

func environment(text string) Environment { return NewEnvironment(strings.Fields(text)) }

func TestRunNames(t *testing.T) {
	// The ranks of one launch share a row.
	launches := [][]string{
		{"SLURM_JOB_ID=7 SLURM_STEP_ID=0 SLURM_PROCID=0", "SLURM_JOB_ID=7 SLURM_STEP_ID=0 SLURM_PROCID=1"},
		{"SLURM_JOB_ID=7 SLURM_STEP_ID=1"},
		{"SLURM_JOB_ID=7 SLURM_STEP_ID=1 SLURM_RESTART_COUNT=1"},
		{"SLURM_JOB_ID=71"},
		{"PMIX_NAMESPACE=5 SLURM_JOB_ID=7", "PMIX_NAMESPACE=5 SLURM_JOB_ID=7 SLURM_STEP_ID=0"},
		{"PMIX_NAMESPACE=5 OMPI_MCA_orte_precondition_transports=ab"},
		{"PALS_APID=a PBS_JOBID=3"},
		{"PALS_APID=b PBS_JOBID=3"},
		{"PBS_JOBID=3"},
		{"LSB_JOBID=3 LSB_JOBINDEX=1"},
		{"LSB_JOBID=3 LSB_JOBINDEX=2"},
		{"FLUX_JOB_ID=f1 FLUX_JOB_ID_PATH=/fA/f1 FLUX_URI=a/local-0", "FLUX_JOB_ID=f1 FLUX_JOB_ID_PATH=/fA/f1 FLUX_URI=b/local-1"},
		{"FLUX_JOB_ID=f1 FLUX_JOB_ID_PATH=/fB/f1"},
		{"PMIX_NAMESPACE=f1 FLUX_JOB_ID=f1 FLUX_JOB_ID_PATH=/fC/f1"},
		{"PMIX_NAMESPACE=f1 FLUX_JOB_ID=f1 FLUX_JOB_ID_PATH=/fD/f1"},
		{"PMIX_NAMESPACE=6 FLUX_JOB_ID=f1 FLUX_JOB_ID_PATH=/fD/f1", "PMIX_NAMESPACE=6"},
		{"PALS_APID=a FLUX_JOB_ID_PATH=/fA/f1"},
	}
	names := map[string]bool{}
	for _, ranks := range launches {
		name := RunName(environment(ranks[0]), "", 2)
		if other := RunName(environment(ranks[len(ranks)-1]), "", 2); other != name {
			t.Errorf("%q: the ranks disagree: %s and %s", ranks, name, other)
		}
		names[name], names[RunName(environment(ranks[0]), "id", 2)], names[RunName(environment(ranks[0]), "", 3)] = true, true, true
	}
	if len(names) != 3*len(launches) {
		t.Errorf("got %d names, want %d: %v", len(names), 3*len(launches), slices.Sorted(maps.Keys(names)))
	}
	if first, second := RunName(nil, "", 1), RunName(nil, "", 1); first == second {
		t.Errorf("two runs without a launcher share the name %s", first)
	}
}

func TestDescribe(t *testing.T) {
	p := Describe(environment("LOGNAME=ada PBS_JOBID=3 COMMLENS_DIR=a=b SECRET=1"), config.Config{})
	if p.User != "ada" || p.JobID != "3" || p.PID != os.Getpid() || p.Program != filepath.Base(os.Args[0]) ||
		!slices.Equal(p.Command, os.Args) || !maps.Equal(p.Settings, map[string]string{"COMMLENS_DIR": "a=b"}) ||
		format.Count(p.CPUs) != runtime.NumCPU() || p.HostCPUs < runtime.NumCPU() {
		t.Errorf("got %+v", p)
	}
}

func TestTheUsersName(t *testing.T) {
	for variables, want := range map[string]string{
		"USER=ada SLURM_JOB_USER=bob": "ada", "SLURM_JOB_USER=bob": "bob", "": strconv.Itoa(os.Getuid()),
	} {
		if got := Describe(environment(variables), config.Config{}).User; got != want {
			t.Errorf("with %q: got %q, want %q", variables, got, want)
		}
	}
}

func TestCPUs(t *testing.T) {
	want := []format.Range{{First: 0, Stride: 1, Count: 2}, {First: 8, Stride: 1, Count: 1}, {First: 63, Stride: 1, Count: 3}}
	var set unix.CPUSet
	for _, cpu := range []int{0, 1, 8, 63, 64, 65} {
		set.Set(cpu)
	}
	for _, got := range [][]format.Range{cpuRanges(&set), cpuList("0-1,8,63-65\n"), cpuList("0-1,x,8,9-2,,63-65")} {
		if !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

func TestFramesAreNumberedAsInTheFile(t *testing.T) {
	path, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	file, err := elf.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	var modules Modules
	address := uint64(reflect.ValueOf(Describe).Pointer()) + 1
	frame := modules.Frame(address)
	text := file.Section(".text")
	if frame.Module != 0 || modules.List[0].Path != path || frame.Address-text.Addr >= text.Size ||
		file.Type == elf.ET_EXEC && frame.Address != address {
		t.Errorf("got %+v in %+v for the address %#x", frame, modules.List, address)
	}
	modules.Forget()
	if again := modules.Frame(address); again != frame || len(modules.List) != 1 {
		t.Errorf("after an unload, got %+v in %+v", again, modules.List)
	}
	if got := modules.Frame(8); got != (format.Frame{Module: format.NoModule, Address: 8}) {
		t.Errorf("got %+v for an address in no file", got)
	}
}

// A JIT compiler's samples lie in ever new mappings, among many others.
func TestSamplesOfGeneratedCodeSeldomReadTheMappings(t *testing.T) {
	const mappings, samples = 3200, 100
	page := os.Getpagesize()
	memory, err := unix.Mmap(-1, 0, mappings*page, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = unix.Munmap(memory) }()
	protect := func(index, mode int) uint64 {
		if err := unix.Mprotect(memory[index*page:][:page], mode); err != nil {
			t.Fatal(err)
		}
		return uint64(reflect.ValueOf(&memory[index*page]).Pointer())
	}
	for i := 0; i < mappings; i += 2 {
		protect(i, unix.PROT_READ)
	}
	var modules Modules
	bytesRead := func() uint64 { return parseIO(readProc("/proc/self/io")).BytesRead }
	before := bytesRead()
	for i := range samples {
		if frame := modules.SampledFrame(protect(2*i, unix.PROT_READ|unix.PROT_EXEC) + 1); frame.Module != format.NoModule {
			t.Fatalf("generated code is at %+v", frame)
		}
	}
	got := bytesRead() - before
	if once, _ := os.ReadFile("/proc/self/maps"); got > 2*uint64(len(once)) {
		t.Errorf("read %d bytes, where the mappings have %d", got, len(once))
	}
	modules.Forget()
	if _, ok := modules.Base(uint64(reflect.ValueOf(os.Getpid).Pointer())); !ok {
		t.Error("a file's code is not found after an unload")
	}
}

func TestBuildIDAmongNotes(t *testing.T) {
	const other = "\x03\x00\x00\x00\x01\x00\x00\x00\x03\x00\x00\x00Go\x00\x00x\x00\x00\x00"
	const id = "\x04\x00\x00\x00\x03\x00\x00\x00\x03\x00\x00\x00GNU\x00\x01\xab\xff"
	notes := []byte(other + id)
	if got := findBuildID(notes); got != "01abff" {
		t.Errorf("got %q, want 01abff", got)
	}
	for length := range notes {
		if got := findBuildID(notes[:length]); got != "" {
			t.Errorf("got %q from the first %d bytes", got, length)
		}
	}
}
