package doctor

import (
	"debug/elf"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"commlens/profiler/internal/launch/install"
)

// abis tells from a library's name which backend it needs. The first match holds.
var abis = []struct {
	library *regexp.Regexp
	backend string // empty if there is none
	title   string
}{
	{regexp.MustCompile(`^libmpi_abi\.so`), "mpiabi", "the standard MPI ABI"},
	{regexp.MustCompile(`^libmpi\.so\.40$`), "openmpi", "Open MPI"},
	{regexp.MustCompile(`^(libmpi\.so\.12$|libmpich(_\w+)?\.so|libmpi_(cray|gnu|intel|nvidia|amd|aocc)\w*\.so)`), "mpich",
		"MPICH's ABI, which Intel MPI, MVAPICH and Cray MPICH share"},
	{regexp.MustCompile(`^(liboshmem|libsma)\.so`), "shmem", "OpenSHMEM"},
	{regexp.MustCompile(`^libmpi(_ibm|_mt)?\.so`), "", "an MPI of unknown ABI"},
}

const linkAdvice = "link it again with the MPI as a shared library"

func (d *Diagnosis) program(name string, environ []string) {
	path, err := exec.LookPath(name)
	if info, statErr := os.Stat(name); statErr == nil && (err != nil || !info.IsDir()) {
		path, err = name, nil
	}
	if err != nil {
		d.add("program", Problem, "%s is neither a file nor a command on the PATH", name)
		return
	}
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		d.add("program", Problem, "%s is not a program", path)
		return
	}
	file, err := elf.Open(path)
	if err != nil {
		d.notELF(path, err)
		return
	}
	defer func() { _ = file.Close() }()
	if d.preloadable(path, file, info) {
		d.libraries(path, file, environ)
	}
}

func (d *Diagnosis) notELF(path string, cause error) {
	head := make([]byte, 256)
	if file, err := os.Open(path); err == nil {
		size, _ := file.Read(head)
		head, _ = head[:size], file.Close()
	}
	line, _, _ := strings.Cut(string(head), "\n")
	if interpreter, ok := strings.CutPrefix(line, "#!"); ok {
		d.add("program", Warning,
			"%s is a script for %s; what it starts or loads, such as mpi4py, is profiled, so check those programs",
			path, strings.TrimSpace(interpreter))
	} else if errors.Is(cause, fs.ErrPermission) {
		d.add("program", Warning, "%s cannot be read, so it cannot be checked", path)
	} else {
		d.add("program", Problem, "%s is neither an ELF program nor a script with a #! line", path)
	}
}

// preloadable checks that the loader would put the library into the program.
func (d *Diagnosis) preloadable(path string, file *elf.File, info fs.FileInfo) bool {
	if library, err := elf.Open(d.library); err == nil {
		defer func() { _ = library.Close() }()
		if !sameArchitecture(file, library) {
			d.add("program", Problem, "%s is for %v (%v) and the library for %v (%v); build commlens on that machine",
				path, file.Machine, file.Class, library.Machine, library.Class)
			return false
		}
	}
	needed, _ := file.ImportedLibraries()
	capabilities, _ := unix.Getxattr(path, "security.capability", nil)
	switch {
	case file.Type != elf.ET_EXEC && file.Type != elf.ET_DYN:
		d.add("program", Problem, "%s is not a linked program", path)
	case len(needed) == 0:
		d.add("program", Problem, "%s is statically linked, so nothing can be preloaded; %s", path, linkAdvice)
	case defines(file, "__wrap_MPI_Init", "__wrap_shmem_init") || slices.ContainsFunc(needed, isProfiler):
		d.add("program", OK, "%s is linked with the profiler and needs no preload", path)
		return true
	case defines(file, "PMPI_Init", "pshmem_init"):
		d.add("program", Problem, "%s holds its own copy of MPI or OpenSHMEM, which a preload cannot intercept; %s",
			path, linkAdvice)
	case info.Mode()&(fs.ModeSetuid|fs.ModeSetgid) != 0 || capabilities > 0:
		d.add("program", Problem, "%s is setuid, setgid or has capabilities, "+
			"so the loader ignores LD_PRELOAD; link it with `commlens link-flags`", path)
	default:
		d.add("program", OK, "%s is dynamically linked", path)
		return true
	}
	return false
}

func isProfiler(library string) bool {
	return strings.HasPrefix(filepath.Base(library), install.LibraryName)
}

func defines(file *elf.File, names ...string) bool {
	static, _ := file.Symbols()
	dynamic, _ := file.DynamicSymbols()
	return slices.ContainsFunc(slices.Concat(static, dynamic), func(symbol elf.Symbol) bool {
		return symbol.Section != elf.SHN_UNDEF && slices.Contains(names, symbol.Name)
	})
}

// libraries checks that the build has a backend for each MPI that the program needs.
func (d *Diagnosis) libraries(path string, file *elf.File, environ []string) {
	var seen, unresolved []string
	for _, library := range dependencies(path, file, environ) {
		if library.path == "" {
			unresolved = append(unresolved, library.name)
		}
		for _, abi := range abis {
			if !abi.library.MatchString(filepath.Base(library.name)) {
				continue
			}
			if !slices.Contains(seen, abi.backend) {
				seen = append(seen, abi.backend)
				d.backend(library, abi.backend, abi.title)
			}
			break
		}
	}
	if len(unresolved) > 0 {
		d.add("dependencies", Warning, "%s needs %s, which cannot be found here; load the modules that the job loads",
			path, strings.Join(unresolved, ", "))
	}
	if slices.Contains(seen, "openmpi") && slices.Contains(seen, "mpich") {
		d.add("mpi", Warning, "%s needs both Open MPI and MPICH, which cannot work in one process", path)
	}
	if len(seen) == 0 {
		d.add("mpi", Warning, "%s needs no MPI or OpenSHMEM library; "+
			"it is profiled only if it loads one later, as Python does, or starts a program that does", path)
	}
}

func (d *Diagnosis) backend(library dependency, name, title string) {
	needs := library.name
	if library.through != "" {
		needs += " through " + library.through
	}
	switch {
	case name == "":
		d.add("mpi", Problem, "it needs %s, %s, and would run unprofiled", needs, title)
	case !d.known:
		d.add("mpi", Warning, "it needs %s: %s", needs, title)
	case slices.ContainsFunc(d.Backends, func(b install.Backend) bool { return b.Name == name }):
		d.add("mpi", OK, "it needs %s: %s, supported by the %s backend", needs, title, name)
	default:
		d.add("mpi", Problem, "it needs %s: %s, and this build has no %s backend; "+
			"build again with that library's compiler on the PATH", needs, title, name)
	}
}
