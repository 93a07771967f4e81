package harmless

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "commlens/tests/internal/harness"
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
	return append([]string{"-Wl,--as-needed"}, strings.Fields(OutputOf(t, command...))...)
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
func checkProgramAndPlugin(t *testing.T, mpi *testbed.MPI, r *Result) {
	t.Helper()
	want := []ReportSite{
		{Function: "main", File: "linked.c", Line: LineOf(t, linkedSource, "in the program"), Count: 2 * 5},
		{Function: "enter", File: "linked_plugin.c", Line: LineOf(t, "programs/linked_plugin.c", "in the plugin"), Count: 2},
	}
	var got []ReportSite
	for _, site := range r.Report(t).SitesOf(BarrierOf(mpi)) {
		got = append(got, ReportSite{Function: site.Function, File: filepath.Base(site.File), Line: site.Line, Count: site.Count})
	}
	if len(got) != 2 || !slices.Contains(got, want[0]) || !slices.Contains(got, want[1]) {
		t.Errorf("got the sites %+v, want %+v", got, want)
	}
	for _, profile := range r.Profiles(t) {
		CheckWhole(t, profile)
		CheckRegions(t, profile, map[string]uint64{"five": 1, "plugin": 1})
	}
	WantText(t, r.Stderr, 1, "commlens: ") // where the profile is
}

func TestLinkedPrograms(t *testing.T) {
	ForEachLibrary(t, func(t *testing.T, mpi *testbed.MPI) {
		plugin := CompileEither(t, mpi, "-shared", "-fPIC", "programs/linked_plugin.c")
		forEachLinkage(t, mpi, func(t *testing.T, flags []string) {
			program := CompileEither(t, mpi, append([]string{linkedSource}, flags...)...)
			for _, alone := range []bool{true, false} {
				checkProgramAndPlugin(t, mpi, Run(t, mpi, Job{Ranks: 2, Command: []string{program, plugin}, Unprofiled: alone}))
			}
		})
	})
}

func TestLinkedFortran(t *testing.T) {
	ForEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		forEachLinkage(t, mpi, func(t *testing.T, flags []string) {
			for binding, alone := range map[string]bool{"USE_F08": true, "MPIF_H": false} {
				// Here the flags come before the sources.
				program := Compile(t, mpi, append(flags, "-D"+binding, "-ffree-line-length-none", "-fallow-argument-mismatch",
					"../../include/commlens.f90", FortranSource)...)
				CheckFortran(t, Run(t, mpi, Job{Ranks: 4, Command: []string{program}, Unprofiled: alone}))
			}
		})
	})
}

func TestLinkedBehindTheMPI(t *testing.T) {
	WithOneMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		library := "-lmpi"
		if mpi.Family == testbed.MPICH && mpi.Prefix == "" {
			library = "-lmpich"
		}
		program := Compile(t, mpi, append([]string{linkedSource, library}, linkFlags(t, mpi, "shared")...)...)
		r := Run(t, mpi, Job{Ranks: 2, Command: []string{program}, Unprofiled: true})
		wantUnprofiled(t, r, "link -lcommlens ahead of it")
	})
}

func TestProgramsKeepTheirOwnNames(t *testing.T) {
	WithOneMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		const source = "programs/own_names.c"
		library := Compile(t, mpi, "-shared", "-fPIC", "-DLIBRARY", source)
		verify := func(t *testing.T, flags []string) {
			program := Compile(t, mpi, slices.Concat([]string{"-fPIC", source}, flags, []string{library})...)
			r := Run(t, mpi, Job{Ranks: 1, Command: []string{program}, Unprofiled: flags != nil})
			WantText(t, r.Stdout, 1, "zstd 42\nPE 0 of 1\n")
			CheckWhole(t, r.Profiles(t)[0])
		}
		verify(t, nil)
		forEachLinkage(t, mpi, verify)
	})
}

func TestPackageExamples(t *testing.T) {
	examples := filepath.Join(testbed.Root(), "examples")
	WithOneMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		mpicc := WriteMPICC(t, mpi, t.TempDir())
		for tool, script := range map[string]string{
			"cmake":      `cmake -S "$1/cmake" -B . -DCMAKE_PREFIX_PATH="$2" -DMPI_C_COMPILER="$3" && cmake --build .`,
			"pkg-config": `PKG_CONFIG_PATH="$2/lib/pkgconfig" make -f "$1/pkg-config/Makefile" MPICC="$3"`,
		} {
			t.Run(tool, func(t *testing.T) {
				t.Parallel()
				NeedCommand(t, tool)
				dir := Run(t, mpi, Job{Unprofiled: true, Command: []string{"sh", "-c", script, "sh", examples, testbed.Build(), mpicc}}).Dir
				r := Run(t, mpi, Job{Ranks: 2, Command: []string{filepath.Join(dir, "halo"), "10"}, Unprofiled: true})
				CheckSite(t, r.Report(t), HaloSource, "MPI_Allreduce(", "total_heat", 2)
			})
		}
	})
}

func TestLinkFlagsRefuses(t *testing.T) {
	tool, err := os.ReadFile(testbed.Tool())
	Check(t, err)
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
		WriteScript(t, filepath.Join(tree, "share", "commlens", "build.json"), `{"backends": [{"name": "openmpi"}]}`)
		moved := WriteScript(t, filepath.Join(tree, "bin", "commlens"), string(tool))
		got := RunCommand(t, append([]string{moved, "link-flags"}, strings.Fields(c.arguments)...)...)
		if got.Status != c.status || got.Stdout != "" || !strings.Contains(got.Stderr, c.reason) {
			t.Errorf("%s: got %+v, want the status %d and %q", c.arguments, got, c.status, c.reason)
		}
	}
}
