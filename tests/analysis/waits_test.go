package analysis

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"commlens/profiler/format"
	"commlens/tests/internal/generator"
	. "commlens/tests/internal/harness"
	"commlens/tests/testbed"
)

// waitsJSON is what `commlens waits --json` promises to scripts.
type waitsJSON struct {
	Unmatched, Untraced, Messages, Collectives uint64
	Clocks                                     struct {
		Correction float64 `json:"correction_s"`
	}
	States []struct {
		Kind, File string
		Rank, Line int
		CausedBy   int     `json:"caused_by"`
		Time       float64 `json:"time_s"`
		RootCause  struct {
			Rank  int
			After *struct{ Line int }
		} `json:"root_cause"`
	}
}

// matchedWaits returns the waits of a run in which everything must be matched,
// and as many messages as the profiles have counted.
func matchedWaits(t *testing.T, r *Result) *waitsJSON {
	t.Helper()
	waits := new(waitsJSON)
	ToolJSON(t, waits, "waits", r.RunDir(t))
	var sent uint64
	for _, profile := range r.Profiles(t) {
		for _, peer := range profile.Peers {
			sent += peer.Sent.Messages
		}
	}
	if waits.Unmatched != 0 || waits.Untraced != 0 || waits.Messages != sent || sent+waits.Collectives == 0 {
		t.Errorf("got %d messages, %d collectives, %d unmatched and %d untraced; want %d messages, all matched",
			waits.Messages, waits.Collectives, waits.Unmatched, waits.Untraced, sent)
	}
	return waits
}

// plantedWait is a wait that a program brings about.
type plantedWait struct {
	name, kind, marker  string // of the delay, the wait, and the waiting call's line
	rank, culprit, root int
}

var plantedInMPI = []plantedWait{
	{"chain", "late_sender", "/* first link", 1, 3, 3},
	{"chain", "late_sender", "/* second link", 2, 1, 3},
	{"wildcards", "late_sender", "/* wait for all", 0, 2, 2},
	{"receiver", "late_receiver", "/* synchronous send", 3, 0, 0},
	{"polling", "late_sender", "/* poll */", 2, 1, 1},
	{"allreduce", "wait_at_collective", "/* among the odd", 1, 3, 3},
	{"broadcast", "wait_at_collective", "/* from a late root", 0, 2, 2},
	{"reduce", "wait_at_collective", "/* to an early root", 0, 1, 1},
	{"nonblocking", "wait_at_collective", "/* for the barrier", 3, 0, 0},
}

// checkPlanted compares waits with the arrivals that the program itself timed.
func checkPlanted(t *testing.T, r *Result, source string, planted []plantedWait) *waitsJSON {
	t.Helper()
	arrivals := map[string]float64{}
	for line := range strings.Lines(r.Stdout) {
		var name, rank string
		var moment float64
		if _, err := fmt.Sscanf(line, "arrived %s %s %f", &name, &rank, &moment); err == nil {
			arrivals[name+rank] = moment
		}
	}
	waits := matchedWaits(t, r)
	for _, p := range planted {
		want, got := arrivals[fmt.Sprint(p.name, p.root)]-arrivals[fmt.Sprint(p.name, p.rank)], 0.0
		for _, s := range waits.States {
			if s.Kind != p.kind || s.Rank != p.rank || s.CausedBy != p.culprit || s.Line != LineOf(t, source, p.marker) || !strings.HasSuffix(s.File, source) {
				continue
			}
			if got = s.Time; s.RootCause.Rank != p.root || s.RootCause.After == nil || s.RootCause.After.Line != LineOf(t, source, "/* meet") {
				t.Errorf("%v: the root cause is on rank %d, after %+v", p, s.RootCause.Rank, s.RootCause.After)
			}
		}
		if want < 0.1 || math.Abs(got-want) > 0.1*want {
			t.Errorf("%v: got %.4f s, and the program measured %.4f s", p, got, want)
		}
	}
	return waits
}

// distortClock rewrites a trace as if its rank's clock were ahead and ran fast.
func distortClock(t *testing.T, path string, shiftNs int64, skew float64) {
	t.Helper()
	reader, err := format.OpenTrace(path)
	Check(t, err)
	header := reader.Header
	header.StartUnixNs += shiftNs
	writer := format.NewTraceWriter(header)
	writer.Define(reader.Definitions)
	comms := map[*format.TraceComm]*format.TraceComm{} // the writer needs its own
	var file []byte
	flush := func(end string) {
		block, err := writer.Block(end)
		Check(t, err)
		file = append(file, block...)
	}
	for {
		record, err := reader.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		Check(t, err)
		changed := *record
		changed.Parts = slices.Clone(record.Parts)
		for i, part := range changed.Parts {
			if c := part.Comm; c != nil && comms[c] == nil {
				comms[c] = &format.TraceComm{ID: c.ID, Members: c.Members, Remote: c.Remote}
			}
			changed.Parts[i].Comm = comms[part.Comm]
		}
		for _, ns := range []*uint64{&changed.EnterNs, &changed.ExitNs, &changed.PollNs} {
			*ns = uint64(float64(*ns) * (1 + skew))
		}
		if writer.Add(&changed); writer.Full() {
			flush("")
		}
	}
	flush(format.TraceComplete)
	Check(t, os.WriteFile(path, file, 0o644))
}

func distortClocks(t *testing.T, r *Result) {
	t.Helper()
	for rank, shift := range []int64{0, 700e6, -3600e9, -150e6} {
		distortClock(t, filepath.Join(r.RunDir(t), format.RankPath(rank, 4, format.TraceSuffix)), shift, float64(rank-1)*5e-4)
	}
}

func TestPlantedWaits(t *testing.T) {
	both := func(t *testing.T, mpi *testbed.MPI, source string, planted []plantedWait) {
		r := RunTraced(t, mpi, 4, Compile(t, mpi, source))
		checkPlanted(t, r, source, planted)
		text := OutputOf(t, testbed.Tool(), "waits", r.RunDir(t), "--all")
		if want := fmt.Sprintf("%s:%d", filepath.Base(source), LineOf(t, source, planted[0].marker)); !strings.Contains(text, want) {
			t.Errorf("%s is missing from:\n%s", want, text)
		}
		t.Run("distorted_clocks", func(t *testing.T) {
			distortClocks(t, r)
			if got := checkPlanted(t, r, source, planted).Clocks.Correction; math.Abs(got-3600.7) > 0.05 {
				t.Errorf("the clocks were corrected by %v s, want 3600.7", got)
			}
		})
	}
	ForEachMPI(t, func(t *testing.T, mpi *testbed.MPI) { both(t, mpi, "programs/delays.c", plantedInMPI) })
	ForEachSHMEM(t, func(t *testing.T, shmem *testbed.MPI) {
		var planted []plantedWait
		for _, rank := range []int{0, 1, 3} {
			planted = append(planted, plantedWait{"barrier", "wait_at_collective", "/* planted", rank, 2, 2})
		}
		both(t, shmem, "programs/shmem_delays.c", planted)
	})
}

func TestWaitsMatchLAMMPS(t *testing.T) {
	WithLibrary(t, testbed.OpenMPI, func(t *testing.T, mpi *testbed.MPI) {
		NeedDebian(t, mpi)
		r := RunTraced(t, mpi, 4, NeedCommand(t, "lmp"), "-in", NeedFile(t, "/usr/share/lammps/examples/melt/in.melt"), "-log", "none")
		matchedWaits(t, r)
		distortClocks(t, r)
		matchedWaits(t, r)
	})
}

func TestWaitsMatchRandomPrograms(t *testing.T) {
	t.Parallel()
	for seed := range (*Seeds + 1) / 2 {
		source, ranks := filepath.Join(t.TempDir(), fmt.Sprintf("waits_%d.c", seed)), 3+int(seed%3)
		Check(t, os.WriteFile(source, []byte(generator.Program(100+seed, ranks, 150)), 0o644))
		t.Run(fmt.Sprint("seed_", seed), func(t *testing.T) {
			ForEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
				matchedWaits(t, RunTraced(t, mpi, ranks, Compile(t, mpi, source)))
			})
		})
	}
}

func TestWaitsWithoutTrace(t *testing.T) {
	t.Parallel()
	WithOneMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		r := Run(t, mpi, Job{Ranks: 2, Command: []string{Compile(t, mpi, "../programs/late_rank.c")}})
		outcome := RunCommand(t, testbed.Tool(), "waits", r.RunDir(t), "--json")
		if outcome.Status != 1 || outcome.Stdout != "" || !strings.Contains(outcome.Stderr, "COMMLENS_TRACE=1") {
			t.Errorf("got %+v, want status 1 and how to record a trace", outcome)
		}
	})
}

// These programs between them make every kind of request and collective.
func TestWaitsMatchEveryKindOfCall(t *testing.T) {
	t.Parallel()
	for name, ranks := range map[string]int{"point_to_point": 4, "requests": 4, "collectives": 4, "intercommunicators": 4, "threads": 2} {
		t.Run(name, func(t *testing.T) {
			ForEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
				matchedWaits(t, RunTraced(t, mpi, ranks, Compile(t, mpi, "../programs/"+name+".c")))
			})
		})
	}
	ForEachSHMEM(t, func(t *testing.T, shmem *testbed.MPI) {
		matchedWaits(t, RunTraced(t, shmem, 4, Compile(t, shmem, "../programs/shmem_collectives.c")))
	})
}
