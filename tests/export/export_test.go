package export

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"commlens/profiler/format"
	. "commlens/tests/internal/harness"
	"commlens/tests/testbed"
)

// exportable is a traced run, with what its profiles say that an export must hold.
type exportable struct {
	run      string
	profiles []*format.Profile
	report   *ReportJSON
	calls    map[string]uint64 // by function
	regions  map[string]uint64 // by name
	messages Matrix            // point-to-point only
	arrived  Matrix            // less those whose receive was freed while active
	puts     format.Traffic
	gets     format.Traffic
	stuck    map[string]uint64 // the calls that never returned
}

func newExportable(t *testing.T, r *Result) *exportable {
	t.Helper()
	e := &exportable{
		run: r.RunDir(t), profiles: r.Profiles(t), report: r.Report(t),
		calls: map[string]uint64{}, regions: map[string]uint64{}, messages: Matrix{}, arrived: Matrix{}, stuck: map[string]uint64{},
	}
	for _, call := range e.report.Calls {
		if call.Count > 0 {
			e.calls[call.Name] = call.Count
		}
	}
	for _, call := range e.report.InFlight {
		e.stuck[call.Call]++
	}
	for _, p := range e.profiles {
		for _, region := range p.Regions[1:] {
			e.regions[strings.ToValidUTF8(region.Name, "\uFFFD")] += region.Count
		}
		for _, peer := range p.Peers {
			e.messages.Add(p.Rank, peer.Rank, peer.Sent.Messages, peer.Sent.Bytes)
			e.arrived.Add(peer.Rank, p.Rank, peer.Received.Messages, peer.Received.Bytes)
			e.puts = format.Traffic{Messages: e.puts.Messages + peer.Put.Messages, Bytes: e.puts.Bytes + peer.Put.Bytes}
			e.gets = format.Traffic{Messages: e.gets.Messages + peer.Got.Messages, Bytes: e.gets.Bytes + peer.Got.Bytes}
		}
	}
	return e
}

// export returns the path of a new export, and what the tool said about it.
func (e *exportable) export(t *testing.T, format string, flags ...string) (path, notes string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "export")
	outcome := RunCommand(t, slices.Concat([]string{testbed.Tool(), "export", e.run, "--format", format, "-o", path}, flags)...)
	if outcome.Status != 0 || outcome.Stdout != "" {
		t.Fatalf("the export ended with status %d\n%s", outcome.Status, Tail(outcome.Stdout+outcome.Stderr))
	}
	return path, outcome.Stderr
}

// middle returns the flags for a window in the middle of the first rank's work.
func (e *exportable) middle() []string {
	times := e.profiles[0].Times
	first := times.StartUnixNs
	for _, p := range e.profiles {
		first = min(first, p.Times.StartUnixNs)
	}
	begin := uint64(times.StartUnixNs-first) + times.BeginNs
	return []string{"--from", fmt.Sprint(begin+times.WallNs/3, "ns"), "--to", fmt.Sprint(begin+2*times.WallNs/3, "ns")}
}

func (e *exportable) checkAllFormats(t *testing.T) {
	t.Run("pprof", e.checkPprof)
	e.checkTraceFormats(t)
}

func (e *exportable) checkTraceFormats(t *testing.T) {
	t.Run("perfetto", e.checkPerfetto)
	t.Run("otf2", e.checkOTF2)
	t.Run("csv", e.checkTables)
	t.Run("simgrid", e.checkReplay)
}

// checkSelections has each reader take a part of the run.
func (e *exportable) checkSelections(t *testing.T) {
	for name, flags := range map[string][]string{"window": e.middle(), "ranks": {"--ranks", "1-2"}} {
		t.Run(name, func(t *testing.T) {
			t.Run("perfetto", func(t *testing.T) { e.readPerfetto(t, flags...) })
			t.Run("otf2", func(t *testing.T) { e.readOTF2(t, flags...) })
			t.Run("simgrid", func(t *testing.T) { e.replay(t, flags...) })
		})
	}
}

func runForExport(t *testing.T, mpi *testbed.MPI, ranks int, command ...string) *exportable {
	t.Helper()
	return newExportable(t, RunTraced(t, mpi, ranks, command...))
}

func TestExportHalo(t *testing.T) {
	const source, ranks, steps, rowBytes = "../../examples/halo.c", 4, 20, 512 * 8
	WithOneMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		e := runForExport(t, mpi, ranks, Compile(t, mpi, source), fmt.Sprint(steps))
		want := Matrix{}
		for rank := range ranks {
			want.Add(rank, (rank+1)%ranks, steps, steps*rowBytes)
			want.Add(rank, (rank+ranks-1)%ranks, steps, steps*rowBytes)
		}
		CheckEqual(t, "messages", e.messages, want)
		e.checkAllFormats(t)
		e.checkSelections(t)

		line := LineOf(t, source, "MPI_Allreduce")
		t.Run("lines", func(t *testing.T) {
			path, _ := e.export(t, "pprof")
			stacks := OutputOf(t, "go", "tool", "pprof", "-traces", "-lines", "-sample_index=calls", "-tagfocus=rank=^2$", "-focus=Allreduce", path)
			words := strings.Join(strings.Fields(stacks), " ")
			if want := fmt.Sprintf(" %d MPI_Allreduce total_heat ", steps/10); !strings.Contains(words, want) ||
				!strings.Contains(words, fmt.Sprintf("halo.c:%d region solve", line)) {
				t.Errorf("want %q at line %d in the region solve:\n%s", want, line, stacks)
			}
			path, _ = e.export(t, "perfetto")
			CheckEqual(t, "the line and the region", QueryPerfetto(t, path, `select distinct extract_arg(s.arg_set_id, 'source.line_number') || ' ' || p.name
				from slice s join slice p on s.parent_id = p.id where s.name = 'MPI_Allreduce'`)[0], []string{fmt.Sprint(line, " solve")})
		})
	})
}

func TestExportLAMMPS(t *testing.T) {
	WithLibrary(t, testbed.OpenMPI, func(t *testing.T, mpi *testbed.MPI) {
		NeedDebian(t, mpi)
		e := runForExport(t, mpi, 4, NeedCommand(t, "lmp"), "-in", NeedFile(t, "/usr/share/lammps/examples/melt/in.melt"), "-log", "none")
		e.checkAllFormats(t)
	})
}

func TestExportEveryKindOfCall(t *testing.T) {
	t.Parallel()
	for program, ranks := range map[string]int{
		"exported": 3, "point_to_point": 4, "requests": 4, "collectives": 4, "intercommunicators": 4,
		"neighbourhoods": 4, "one_sided": 4, "files": 2, "exported_threads": 2,
	} {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			WithOneMPI(t, func(t *testing.T, mpi *testbed.MPI) {
				runForExport(t, mpi, ranks, Compile(t, mpi, "../programs/"+program+".c", "-pthread")).checkTraceFormats(t)
			})
		})
	}
}

// Wherever a window or a selection cuts, the replay must end and OTF2's requests must pair.
func TestExportAnyPartOfARun(t *testing.T) {
	const windows = 3
	ForEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		e := runForExport(t, mpi, 3, Compile(t, mpi, "../programs/exported.c", "-pthread"))
		path, _ := e.export(t, "csv", "--table", "events")
		events, err := csv.NewReader(strings.NewReader(ReadText(t, path))).ReadAll()
		Check(t, err)
		start, random := slices.Index(events[0], "start_s"), rand.New(rand.NewPCG(1, 2))
		for i := range windows {
			first := 1 + random.IntN(len(events)-2)
			last := first + random.IntN(len(events)-first)
			end := slices.MaxFunc(events[first:last+1], func(a, b []string) int { return cmp.Compare(parseSeconds(t, a[start+1]), parseSeconds(t, b[start+1])) })
			flags := []string{"--from", events[first][start], "--to", fmt.Sprint(parseSeconds(t, end[start+1]) + 1e-9)}
			if i%2 == 1 {
				flags = append(flags, "--ranks", fmt.Sprint(events[first][0], ",", random.IntN(3)))
			}
			t.Log(flags)
			e.readOTF2(t, flags...)
			e.replay(t, flags...)
		}
	})
}

func parseSeconds(t *testing.T, text string) float64 {
	t.Helper()
	seconds, err := strconv.ParseFloat(text, 64)
	Check(t, err)
	return seconds
}

func TestExportOpenSHMEM(t *testing.T) {
	t.Parallel()
	ForEachSHMEM(t, func(t *testing.T, mpi *testbed.MPI) {
		e := runForExport(t, mpi, 2, Compile(t, mpi, "../../examples/histogram.c"))
		if e.puts.Messages == 0 || e.gets.Messages == 0 || e.profiles[0].Symmetric.PeakBytes == 0 {
			t.Fatal("the example has no puts, gets or heap")
		}
		e.checkAllFormats(t)
	})
}

func TestExportKilledJob(t *testing.T) {
	t.Parallel()
	WithOneMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		r := Start(t, mpi, Job{
			Ranks: 3, Command: []string{Compile(t, mpi, "../programs/deadlocks.c"), "requests"},
			Env: []string{Tracing, "COMMLENS_SNAPSHOT=100ms"},
		})
		r.Await(t, "three stuck ranks", func() bool {
			stuck := 0
			for _, run := range RunsIn(r.Dir) {
				for _, p := range ProfilesIn(t, run) {
					if len(p.Threads) > 0 && p.Threads[0].InFlight != nil && p.Times.SavedNs > p.Threads[0].InFlight.SinceNs+250e6 {
						stuck++
					}
				}
			}
			return stuck == 3
		})
		r.Kill()
		e := newExportable(t, &Result{Dir: r.Dir})
		CheckEqual(t, "stuck calls", e.stuck, map[string]uint64{"MPI_Recv": 1, "MPI_Waitall": 2})
		e.checkTraceFormats(t)
		if _, notes := e.export(t, "perfetto"); !strings.Contains(notes, "ranks 0-2 is cut short") {
			t.Errorf("the export does not say that the run is partial:\n%s", notes)
		}
	})
}

func TestExportWithoutOTF2(t *testing.T) {
	t.Parallel()
	WithOneMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		e := runForExport(t, mpi, 1, Compile(t, mpi, "../../examples/halo.c"), "1")
		broken := t.TempDir()
		for _, soname := range []string{"libotf2.so.10", "libopen-trace-format2.so.10"} {
			Check(t, os.WriteFile(filepath.Join(broken, soname), nil, 0o644))
		}
		path := filepath.Join(broken, "out")
		tool := []string{"env", "LD_LIBRARY_PATH=" + broken, testbed.Tool(), "export", e.run, "-o", path, "--format"}
		outcome := RunCommand(t, append(tool, "otf2")...)
		if _, err := os.Stat(path); err == nil || outcome.Status != 1 || !strings.Contains(outcome.Stderr, "libotf2-trace-dev") {
			t.Errorf("got status %d, want 1, no output and a package to install:\n%s", outcome.Status, outcome.Stderr)
		}
		OutputOf(t, append(tool, "perfetto")...)
	})
}
