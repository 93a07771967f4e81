package tests

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"commlens/profiler/format"
	"commlens/tests/testbed"
)

type finding struct {
	Kind, Message, File string
	Line                int
}

func findingsOf(t *testing.T, run string) map[string]finding {
	var report struct{ Findings []finding }
	toolJSON(t, &report, "report", run)
	found := map[string]finding{}
	for _, f := range report.Findings {
		found[f.Kind] = f
	}
	return found
}

// relocate rewrites a run's profiles as if it had had a machine that this is not.
func relocate(t *testing.T, run string, change func(*format.Profile)) {
	for _, p := range profilesIn(t, run) {
		change(p)
		check(t, format.WriteFile(filepath.Join(run, format.RankPath(p.Rank, p.WorldSize, format.ProfileSuffix)), p))
	}
}

func TestEachTroubleIsFound(t *testing.T) {
	const source = "programs/troubles.c"
	twoHosts := func(p *format.Profile) { p.Process.Host = []string{"n0", "n1"}[p.Rank/2] }
	for _, c := range []struct {
		kind, trouble string
		ranks         int
		machine       func(*format.Profile)
	}{
		{kind: "imbalance"}, {kind: "late_sender"}, {kind: "busy_polling"}, {kind: "needless_barriers"},
		{kind: "tiny_messages", ranks: 1}, {kind: "all_to_one", ranks: 4}, {kind: "small_io", ranks: 1}, {kind: "serial_io"},
		{kind: "slow_init"}, {kind: "leaked_requests"}, {kind: "leaked_communicators"}, {kind: "profiler_cost", ranks: 1},
		{kind: "partial", ranks: 1}, {kind: "split_pairs", ranks: 4, machine: twoHosts}, {"slow_node", "imbalance", 4, twoHosts},
		{"oversubscribed", "none", 2, func(p *format.Profile) { p.Process.CPUs = []format.Range{{Count: 1}} }},
		{"unbound", "none", 2, func(p *format.Profile) {
			p.Process.CPUs, p.Process.HostCPUs = []format.Range{{Stride: 1, Count: 64}}, 64
		}},
	} {
		t.Run(c.kind, func(t *testing.T) {
			withOneMPI(t, func(t *testing.T, mpi *testbed.MPI) {
				j := job{Ranks: c.ranks, Command: []string{compile(t, mpi, source), c.trouble}}
				if c.ranks == 0 {
					j.Ranks = 2
				}
				if c.trouble == "" {
					j.Command[1] = c.kind
				}
				run := launch(t, mpi, j).runDir(t)
				if c.machine != nil {
					relocate(t, run, c.machine)
				}
				found := findingsOf(t, run)
				got, ok := found[c.kind]
				if !ok {
					t.Fatalf("got only %+v", found)
				}
				if marker := "/* " + c.kind + " */"; strings.Contains(readText(t, source), marker) && got.Line != lineOf(t, source, marker) {
					t.Errorf("got %+v, want line %d", got, lineOf(t, source, marker))
				}
			})
		})
	}
}

func TestAFullHeapIsFound(t *testing.T) {
	forEachSHMEM(t, func(t *testing.T, shmem *testbed.MPI) {
		found := findingsOf(t, run(t, shmem, job{Ranks: 2, Command: []string{compile(t, shmem, "programs/full_heap.c")}}).runDir(t))
		if !strings.Contains(found["heap_full"].Message, "refused 1 allocation") || found["leaked_heap"].Kind == "" {
			t.Errorf("got %+v", found)
		}
	})
}

func TestAHealthyRunHasNoFinding(t *testing.T) {
	forEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		dir := run(t, mpi, job{Ranks: 2, Command: []string{compile(t, mpi, "programs/troubles.c"), "healthy"}}).runDir(t)
		relocate(t, dir, func(p *format.Profile) { p.Process.CPUs = []format.Range{{First: p.Rank, Count: 1}} })
		if text := outputOf(t, testbed.Tool(), "report", dir); !strings.Contains(text, "Nothing stands out.") {
			t.Errorf("got\n%s", text)
		}
	})
}

// The tutorial's commands are run as written, and must print what it quotes.
func TestTutorial(t *testing.T) {
	withOneMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		dir, bin, tutorial := t.TempDir(), t.TempDir(), readText(t, "../docs/tutorial.md")
		check(t, os.WriteFile(filepath.Join(dir, "slow.c"), []byte(readText(t, "../examples/slow.c")), 0o600))
		writeScript(t, filepath.Join(bin, "mpicc"), "#!/bin/sh\nexec "+mpi.CC+` "$@"`)
		writeScript(t, filepath.Join(bin, "mpirun"), "#!/bin/sh\nexec "+mpi.Launcher+` "$@"`)
		script := "set -e; PATH=" + bin + ":" + testbed.Build("bin") + ":$PATH\n"
		for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(tutorial, -1) {
			script += block[1]
		}
		r := run(t, mpi, job{Command: []string{"sh", "-c", script}, Dir: dir, Unprofiled: true, Limit: 3 * time.Minute})
		printed := strings.Join(strings.Fields(r.Stdout+r.Stderr), " ")
		for _, quoted := range []string{"MPI_Sendrecv in exchange (slow.c:17)", "of under 256 bytes", "800,000 -> 400", "12.2 MiB"} {
			if !strings.Contains(tutorial, "`"+quoted+"`") || !strings.Contains(printed, quoted) {
				t.Errorf("%q is not in both the tutorial and\n%s%s", quoted, r.Stderr, r.Stdout)
			}
		}
		if slower := runCommand(t, testbed.Tool(), "diff", dir+"/after", dir+"/before", "--fail-above", "10%"); slower.Status != 1 {
			t.Errorf("the other way round, got %+v", slower)
		}
	})
}
