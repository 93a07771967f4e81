package tests

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"commlens/tests/testbed"
)

const linkedSource = "programs/linked.c"

func linkFlags(t *testing.T, mpi *testbed.MPI, way string) []string {
	t.Helper()
	backend := strings.NewReplacer("mpich-abi", "mpiabi", "oshmem", "shmem").Replace(mpi.Name)
	command := []string{testbed.Tool(), "link-flags", "--mpi", backend}
	if way == "wrap" {
		command = append(command, "--wrap")
	}
	// Some systems' compilers begin with --as-needed.
	return append([]string{"-Wl,--as-needed"}, strings.Fields(outputOf(t, command...))...)
}

// forEachLinkage runs body with the flags of each way to link.
func forEachLinkage(t *testing.T, mpi *testbed.MPI, body func(*testing.T, []string)) {
	t.Helper()
	for _, way := range []string{"shared", "wrap"} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			body(t, linkFlags(t, mpi, way))
		})
	}
}

// checkProgramAndPlugin checks a run of two ranks of linked.c with its plugin.
func checkProgramAndPlugin(t *testing.T, mpi *testbed.MPI, r *result) {
	t.Helper()
	want := []reportSite{
		{Function: "main", File: "linked.c", Line: lineOf(t, linkedSource, "in the program"), Count: 2 * 5},
		{Function: "enter", File: "linked_plugin.c", Line: lineOf(t, "programs/linked_plugin.c", "in the plugin"), Count: 2},
	}
	var got []reportSite
	for _, site := range r.report(t).sitesOf(barrierOf(mpi)) {
		got = append(got, reportSite{Function: site.Function, File: filepath.Base(site.File), Line: site.Line, Count: site.Count})
	}
	if len(got) != 2 || !slices.Contains(got, want[0]) || !slices.Contains(got, want[1]) {
		t.Errorf("got the sites %+v, want %+v", got, want)
	}
	for _, profile := range r.profiles(t) {
		checkWhole(t, profile)
		checkRegions(t, profile, map[string]uint64{"five": 1, "plugin": 1})
	}
	wantText(t, r.Stderr, 1, "commlens: ") // where the profile is
}

func TestLinkedPrograms(t *testing.T) {
	forEachLibrary(t, func(t *testing.T, mpi *testbed.MPI) {
		plugin := compileEither(t, mpi, "-shared", "-fPIC", "programs/linked_plugin.c")
		forEachLinkage(t, mpi, func(t *testing.T, flags []string) {
			program := compileEither(t, mpi, append([]string{linkedSource}, flags...)...)
			for _, alone := range []bool{true, false} {
				checkProgramAndPlugin(t, mpi, run(t, mpi, job{Ranks: 2, Command: []string{program, plugin}, Unprofiled: alone}))
			}
		})
	})
}

func TestLinkedFortran(t *testing.T) {
	forEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		forEachLinkage(t, mpi, func(t *testing.T, flags []string) {
			for binding, alone := range map[string]bool{"USE_F08": true, "MPIF_H": false} {
				// Here the flags come before the sources.
				program := compile(t, mpi, append(flags, "-D"+binding, "-ffree-line-length-none", "-fallow-argument-mismatch",
					"../include/commlens.f90", fortranSource)...)
				checkFortran(t, run(t, mpi, job{Ranks: 4, Command: []string{program}, Unprofiled: alone}))
			}
		})
	})
}

func TestLinkedBehindTheMPI(t *testing.T) {
	withOneMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		library := "-lmpi"
		if mpi.Family == testbed.MPICH && mpi.Prefix == "" {
			library = "-lmpich"
		}
		program := compile(t, mpi, append([]string{linkedSource, library}, linkFlags(t, mpi, "shared")...)...)
		r := run(t, mpi, job{Ranks: 2, Command: []string{program}, Unprofiled: true})
		wantUnprofiled(t, r, "link -lcommlens ahead of it")
	})
}

func TestProgramsKeepTheirOwnNames(t *testing.T) {
	withOneMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		const source = "programs/own_names.c"
		library := compile(t, mpi, "-shared", "-fPIC", "-DLIBRARY", source)
		verify := func(t *testing.T, flags []string) {
			program := compile(t, mpi, slices.Concat([]string{"-fPIC", source}, flags, []string{library})...)
			r := run(t, mpi, job{Ranks: 1, Command: []string{program}, Unprofiled: flags != nil})
			wantText(t, r.Stdout, 1, "zstd 42\nPE 0 of 1\n")
			checkWhole(t, r.profiles(t)[0])
		}
		verify(t, nil)
		forEachLinkage(t, mpi, verify)
	})
}

func TestPackageExamples(t *testing.T) {
	examples := filepath.Join(testbed.Root(), "examples")
	withOneMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		mpicc := writeMPICC(t, mpi, t.TempDir())
		for tool, script := range map[string]string{
			"cmake":      `cmake -S "$1/cmake" -B . -DCMAKE_PREFIX_PATH="$2" -DMPI_C_COMPILER="$3" && cmake --build .`,
			"pkg-config": `PKG_CONFIG_PATH="$2/lib/pkgconfig" make -f "$1/pkg-config/Makefile" MPICC="$3"`,
		} {
			t.Run(tool, func(t *testing.T) {
				t.Parallel()
				needCommand(t, tool)
				dir := run(t, mpi, job{Unprofiled: true, Command: []string{"sh", "-c", script, "sh", examples, testbed.Build(), mpicc}}).Dir
				r := run(t, mpi, job{Ranks: 2, Command: []string{filepath.Join(dir, "halo"), "10"}, Unprofiled: true})
				checkSite(t, r.report(t), haloSource, "MPI_Allreduce(", "total_heat", 2)
			})
		}
	})
}

func TestLinkFlagsRefuses(t *testing.T) {
	tool, err := os.ReadFile(testbed.Tool())
	check(t, err)
	for _, c := range []struct {
		folder, arguments string
		status            int
		reason            string
	}{
		{"bare", "--mpi lam", 2, "expected one of openmpi, mpich"},
		{"bare", "--mpi mpich", 1, "supports openmpi, but not mpich"},
		{"bare", "--mpi openmpi", 1, "the library is missing"},
		{"bare", "--wrap", 1, "libcommlens-wrap.a"},
		{"my tools", "", 1, "cannot carry a space"},
	} {
		tree := filepath.Join(t.TempDir(), c.folder)
		writeScript(t, filepath.Join(tree, "share", "commlens", "build.json"), `{"backends": [{"name": "openmpi"}]}`)
		moved := writeScript(t, filepath.Join(tree, "bin", "commlens"), string(tool))
		got := runCommand(t, append([]string{moved, "link-flags"}, strings.Fields(c.arguments)...)...)
		if got.Status != c.status || got.Stdout != "" || !strings.Contains(got.Stderr, c.reason) {
			t.Errorf("%s: got %+v, want the status %d and %q", c.arguments, got, c.status, c.reason)
		}
	}
}
