package tests

import (
	"debug/elf"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"commlens/tests/testbed"
)

func TestExportedSymbols(t *testing.T) {
	meant := regexp.MustCompile(`^(P?MPIX?_\w+|p?mpix?_\w+|p?(shmemx?_\w+|sh(malloc|memalign|realloc|free)|start_pes|_my_pe|_num_pes)|` +
		`commlens_hook_\w+|sigaction|signal|__sysv_signal|_exit|_Exit|quick_exit|dlclose|__asan_default_options|(MPI_Get_version@)?COMMLENS_UNLISTED|x_cgo_inittls)$`) // the last is a common symbol, which cannot clash
	for _, listing := range [][]string{{"-D", testbed.Library()}, {"-g", testbed.Build("lib", "libcommlens-wrap.a")}} {
		names := strings.Fields(outputOf(t, "nm", "--defined-only", "-j", listing[0], listing[1]))
		if len(names) < 300 {
			t.Fatalf("%s defines only %v", listing[1], names)
		}
		for _, name := range names {
			if !meant.MatchString(strings.TrimPrefix(name, "__wrap_")) && !strings.HasSuffix(name, ".o:") {
				t.Errorf("%s exports %s", filepath.Base(listing[1]), name)
			}
		}
	}
	library, err := elf.Open(testbed.Library())
	check(t, err)
	defer library.Close()
	needed, err := library.ImportedLibraries()
	check(t, err)
	for _, name := range needed {
		if !regexp.MustCompile(`^(libc|libdl|libpthread|ld-linux.*)\.so`).MatchString(name) {
			t.Errorf("every process would load %s", name)
		}
	}
}
