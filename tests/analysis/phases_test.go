package analysis

import (
	"fmt"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"commlens/tests/analysis/planted"
	. "commlens/tests/internal/harness"
	"commlens/tests/testbed"
)

// phasesJSON is what `commlens phases --json` promises to scripts.
type phasesJSON struct {
	Method   struct{ Features []string }
	Phases   []phaseJSON
	Sequence struct{ Period int }
}

type phaseJSON struct {
	ID, Bursts int
	Time       float64 `json:"time_s"`
	SPMD       float64 `json:"spmd_score"`
	Sites      []struct {
		After, Before struct {
			Function string
			Line     int
		}
	}
}

// phasesOf returns a run's phases, and the phase of each burst, rank by rank.
func phasesOf(t *testing.T, r *Result) (found phasesJSON, labels [][]string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "bursts.csv")
	ToolJSON(t, &found, "phases", r.RunDir(t), "--csv", path)
	columns, err := planted.Columns(strings.NewReader(ReadText(t, path)), "rank", "phase")
	Check(t, err)
	for row, rank := range columns[0] {
		if row == 0 || rank != columns[0][row-1] {
			labels = append(labels, nil)
		}
		labels[len(labels)-1] = append(labels[len(labels)-1], columns[1][row])
	}
	return found, labels
}

// runUndisturbed launches phases.c again while, by its own clock, the machine
// spoils over a tenth of its bursts: such a run does not hold what was planted.
// The last try counts whatever it is like.
func runUndisturbed(t *testing.T, mpi *testbed.MPI, bursts int, j Job) *Result {
	t.Helper()
	const tries = 8
	for try := 1; ; try++ {
		r := Run(t, mpi, j)
		late := strings.Count(r.Stdout, "late")
		if t.Logf("%d of %d bursts lost their CPU", late, bursts); late <= bursts/10 || try == tries {
			return r
		}
	}
}

func TestPlantedPhases(t *testing.T) {
	const ranks, steps = 2, 100
	for _, c := range []struct {
		name, plan, sites string
		truth             string // a letter for each phase
		counters          string
	}{
		{"own sites", "abc", "sites", "abc", ""},
		{"equal lengths at different sites", "bb", "sites", "xy", ""},
		{"shared sites", "aabc", "shared", "aabc", ""},
		{"shared sites by CPU time", "aabc", "shared", "aabc", "task-clock,page-faults"},
		{"imbalance", "ic", "shared", "ic", ""},
		{"one phase", "b", "shared", "b", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			WithOneMPI(t, func(t *testing.T, mpi *testbed.MPI) {
				r := runUndisturbed(t, mpi, ranks*steps*len(c.plan), Job{
					Ranks: ranks, Command: []string{Compile(t, mpi, "programs/phases.c"), c.plan, c.sites, strconv.Itoa(steps)},
					Env: []string{Tracing, "COMMLENS_COUNTERS=" + c.counters},
				})
				found, labels := phasesOf(t, r)
				if c.counters != "" && !slices.Equal(found.Method.Features, []string{"task-clock"}) {
					if !strings.Contains(r.Stderr, "task-clock") {
						t.Fatalf("clustered by %v, with no word of task-clock from the job", found.Method.Features)
					}
					t.Skipf("this machine forbids perf events: %s", r.Stderr)
				}
				var got, want []string
				for _, own := range labels { // the last burst leads to finalize
					got, want = append(got, own[:len(own)-1]...), append(want, strings.Split(strings.Repeat(c.truth, steps), "")...)
				}
				if len(labels) != ranks || len(got) != len(want) {
					t.Fatalf("got %d bursts on %d ranks, want %d on %d", len(got), len(labels), len(want), ranks)
				}
				kinds := len(slices.Compact(slices.Sorted(slices.Values(want))))
				index := planted.RandIndex(got, want)
				t.Logf("adjusted Rand index %.3f", index)
				// With one phase the index is 0 unless every burst is right.
				recovered := index >= 0.95 || kinds == 1 && len(found.Phases) == 1 && found.Phases[0].Bursts >= len(want)*95/100
				if !recovered || len(found.Phases) != kinds || found.Sequence.Period != len(c.plan) {
					t.Fatalf("got an index of %.3f, %d phases and a period of %d; want 0.95, %d and %d\n%s%v", index, len(found.Phases),
						found.Sequence.Period, kinds, len(c.plan), OutputOf(t, testbed.Tool(), "phases", r.RunDir(t)), labels)
				}
				for _, phase := range found.Phases {
					if phase.SPMD < 0.9 {
						t.Errorf("phase %d has an SPMD score of %.2f, though all ranks run it together", phase.ID, phase.SPMD)
					}
				}
				if c.name == "own sites" {
					id, err := strconv.Atoi(mostCommon(got, want, "b"))
					Check(t, err)
					site := found.Phases[id-1].Sites[0]
					CheckEqual(t, "the lines around b", []int{site.After.Line, site.Before.Line},
						[]int{LineOf(t, "programs/phases.c", "/* first */"), LineOf(t, "programs/phases.c", "/* second */")})
					checkPhasesInPerfetto(t, r, found)
				}
			})
		})
	}
}

// mostCommon returns the label that most bursts of one kind got.
func mostCommon(labels, kinds []string, kind string) (best string) {
	counts := map[string]int{}
	for i, label := range labels {
		if kinds[i] == kind {
			if counts[label]++; counts[label] > counts[best] {
				best = label
			}
		}
	}
	return best
}

func checkPhasesInPerfetto(t *testing.T, r *Result, found phasesJSON) {
	t.Run("in Perfetto", func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "run.pftrace")
		OutputOf(t, testbed.Tool(), "export", r.RunDir(t), "--format", "perfetto", "-o", path)
		var want []string
		for _, phase := range found.Phases {
			want = append(want, fmt.Sprintf("phase %d: %d bursts, %.0f ns, 2 tracks", phase.ID, phase.Bursts, phase.Time*1e9))
		}
		rows := QueryPerfetto(t, path, `select name || ': ' || count(*) || ' bursts, ' || sum(dur) || ' ns, ' || count(distinct track_id) || ' tracks'
			from slice where category = 'phase' group by name order by name`)
		CheckEqual(t, "slices", rows[0], want)
	})
}

func TestLAMMPSPhases(t *testing.T) {
	WithLibrary(t, testbed.OpenMPI, func(t *testing.T, mpi *testbed.MPI) {
		NeedDebian(t, mpi)
		// in.melt runs 250 steps, and rebuilds its lists in every 20th.
		const ranks, steps, every = 2, 250, 20
		input := NeedFile(t, "/usr/share/lammps/examples/melt/in.melt")
		r := RunTraced(t, mpi, ranks, NeedCommand(t, "lmp"), "-in", input, "-log", "none")
		var table float64
		for _, row := range regexp.MustCompile(`(?m)^(?:Pair|Neigh) +\| *\S+ +\| *(\S+)`).FindAllStringSubmatch(r.Stdout, -1) {
			mean, err := strconv.ParseFloat(row[1], 64)
			Check(t, err)
			table += ranks * mean
		}
		found, _ := phasesOf(t, r)
		text := OutputOf(t, testbed.Tool(), "phases", r.RunDir(t))
		// A slow start is a long phase too, of one burst on each rank.
		found.Phases = slices.DeleteFunc(found.Phases, func(p phaseJSON) bool { return p.Bursts <= ranks })
		// The set-up computes forces once more, and a busy machine stretches a few lesser bursts.
		about := func(got, want int) bool { return got >= want*9/10 && got <= want+5*ranks }
		if len(found.Phases) < 2 || !about(found.Phases[0].Bursts, ranks*(steps-steps/every)) || !about(found.Phases[1].Bursts, ranks*(steps/every)) {
			t.Fatalf("want %d plain steps and %d that rebuild, on each rank\n%s", steps-steps/every, steps/every, text)
		}
		plain, rebuild := found.Phases[0], found.Phases[1]
		if !strings.Contains(plain.Sites[0].After.Function, "forward_comm") || !strings.Contains(rebuild.Sites[0].After.Function, "borders") {
			t.Errorf("want plain steps after forward_comm, and the others after borders\n%s", text)
		}
		ratio := (plain.Time + rebuild.Time) / table
		t.Logf("the two phases take %.3f of Pair plus Neigh; the period is %d bursts", ratio, found.Sequence.Period)
		if !(math.Abs(ratio-1) <= 0.15) {
			t.Errorf("the two phases take %.3f s, and Pair plus Neigh %.3f s", plain.Time+rebuild.Time, table)
		}
	})
}
