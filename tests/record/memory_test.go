package record

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	. "commlens/tests/internal/harness"
	"commlens/tests/testbed"
)

// memoryJSON is what `commlens memory --json` promises to scripts.
type memoryJSON struct {
	Findings []struct {
		Kind, Message string
		Ranks         []int
	}
	Symmetric poolJSON
	AllocMem  poolJSON `json:"alloc_mem"`
	Windows   poolJSON
	Targets   []struct {
		Kind, Name          string
		Line                int
		Puts, Gets, Fetches struct{ Count, Bytes uint64 }
	}
	Runtime  runtimeJSON
	Resident struct {
		Ranks []struct {
			PeakBytes uint64 `json:"peak_bytes"`
		}
	}
	Growth     []growthJSON
	Projection struct{ Verified bool }
}

type poolJSON struct {
	PeakBytes           uint64 `json:"peak_bytes"`
	LiveBytes           uint64 `json:"live_bytes"`
	Capacity            uint64 `json:"capacity_bytes"`
	Headroom            uint64 `json:"headroom_bytes"`
	Allocations, Failed uint64
	Setting             string
	Sites               []poolSite
	Failures            []struct {
		Line      int
		Bytes     uint64
		LiveBytes uint64 `json:"live_bytes"`
		Live      []struct{ Line int }
	}
}

type poolSite struct {
	File         string
	Line         int
	Allocations  uint64
	MinBytes     uint64  `json:"min_bytes"`
	PeakBytes    uint64  `json:"peak_bytes"`
	AtPeakBytes  uint64  `json:"at_peak_bytes"`
	LiveBytes    uint64  `json:"live_bytes"`
	MeanLifetime float64 `json:"mean_lifetime_s"`
}

// memoryOf returns the memory report of some runs.
func memoryOf(t *testing.T, arguments ...string) *memoryJSON {
	t.Helper()
	memory := new(memoryJSON)
	ToolJSON(t, memory, append([]string{"memory"}, arguments...)...)
	return memory
}

// checkSites compares a pool's sites, each named by a text on its line, with their
// allocations, own peak, bytes at the pool's peak and bytes never freed.
func (p *poolJSON) checkSites(t *testing.T, source string, want map[string][4]uint64) {
	t.Helper()
	for marker, want := range want {
		var got [4]uint64
		for _, site := range p.Sites {
			if site.Line == LineOf(t, source, marker) && filepath.Base(site.File) == filepath.Base(source) {
				got = [4]uint64{got[0] + site.Allocations, got[1] + site.PeakBytes, got[2] + site.AtPeakBytes, got[3] + site.LiveBytes}
			}
		}
		if got != want {
			t.Errorf("%s: got %v, want %v", marker, got, want)
		}
	}
}

// checkFinding requires one finding of a kind, with some ranks and words.
func (m *memoryJSON) checkFinding(t *testing.T, kind string, ranks []int, words ...string) {
	t.Helper()
	found := 0
	for _, f := range m.Findings {
		if f.Kind == kind && slices.Equal(f.Ranks, ranks) && !slices.ContainsFunc(words, func(w string) bool { return !strings.Contains(f.Message, w) }) {
			found++
		}
	}
	if found != 1 {
		t.Errorf("got the findings %+v, want one %s on ranks %v with %q", m.Findings, kind, ranks, words)
	}
}

// checkTargets compares all targets, each named by its variable or by a text on
// its line, with the count and bytes of their puts, gets and fetching atomics.
func (m *memoryJSON) checkTargets(t *testing.T, source string, want map[string][6]uint64) {
	t.Helper()
	lines := strings.Split(ReadText(t, source), "\n")
	for _, target := range m.Targets {
		got := [6]uint64{target.Puts.Count, target.Puts.Bytes, target.Gets.Count, target.Gets.Bytes, target.Fetches.Count, target.Fetches.Bytes}
		var expected [6]uint64
		for marker, traffic := range want {
			if target.Kind == "variable" && target.Name == marker || target.Kind == "allocation" && strings.Contains(lines[target.Line-1], marker) {
				expected = traffic
			}
		}
		if got != expected {
			t.Errorf("got the target %+v, want %v", target, expected)
		}
	}
	if len(m.Targets) != len(want) {
		t.Errorf("got the targets %+v, want %d", m.Targets, len(want))
	}
}

func heapJob(t *testing.T, shmem *testbed.MPI, ranks int, use string, pairs ...string) Job {
	return Job{Ranks: ranks, Command: []string{Compile(t, shmem, HeapSource), use}, Env: pairs}
}

func TestHeapPeakLeakAndLifetime(t *testing.T) {
	t.Parallel()
	ForEachSHMEM(t, func(t *testing.T, shmem *testbed.MPI) {
		memory := memoryOf(t, Run(t, shmem, heapJob(t, shmem, 2, "lifetimes")).RunDir(t))
		heap := memory.Symmetric
		if heap.PeakBytes != 6100 || heap.LiveBytes != 100 || heap.Failed != 0 || len(memory.Findings) != 0 {
			t.Errorf("got %+v and %+v, want a peak of 6100 bytes, 100 live and nothing wrong", heap, memory.Findings)
		}
		heap.checkSites(t, HeapSource, map[string][4]uint64{
			"*kept =": {2, 5100, 100, 100}, "*step =": {3, 6000, 6000, 0}, "*grown =": {1, 300, 0, 0},
		})
		if step := heap.Sites[0]; step.MinBytes != 2000 || step.MeanLifetime < 0.019 {
			t.Errorf("got %+v, want blocks from 2000 bytes that outlive a sleep of 20 ms", step)
		}
		if ranks := memory.Resident.Ranks; len(ranks) != 2 || ranks[1].PeakBytes < 1<<20 {
			t.Errorf("got the resident memory %+v, want that of both ranks", ranks)
		}
	})
}

func TestTheSuggestedHeapFits(t *testing.T) {
	t.Parallel()
	ForEachSHMEM(t, func(t *testing.T, shmem *testbed.MPI) {
		const mib = 1 << 20
		variable := "SHMEM_SYMMETRIC_HEAP_SIZE"
		if shmem.Major >= 5 {
			variable = "SHMEM_SYMMETRIC_SIZE"
		}
		r := Run(t, shmem, heapJob(t, shmem, 2, "exhaust", variable+"=8M"))
		memory := memoryOf(t, r.RunDir(t))
		heap := memory.Symmetric
		if !strings.Contains(r.Stdout, "does not fit") || heap.Capacity != 8*mib || heap.Headroom != 2*mib || len(heap.Failures) != 1 {
			t.Fatalf("got %q and %+v, want one failure with 2 of 8 MiB left", r.Stdout, heap)
		}
		if f := heap.Failures[0]; f.Line != LineOf(t, HeapSource, "*halo =") || f.Bytes != 10*mib || f.LiveBytes != 6*mib ||
			len(f.Live) != 1 || f.Live[0].Line != LineOf(t, HeapSource, "*grid =") {
			t.Errorf("got %+v, want the halo's 10 MiB to fail beside the grid's 6", f)
		}
		memory.checkFinding(t, "failed_allocation", []int{0, 1}, "10 MiB", "6 MiB live")

		r = Run(t, shmem, heapJob(t, shmem, 2, "exhaust", heap.Setting))
		if again := memoryOf(t, r.RunDir(t)).Symmetric; strings.Count(r.Stdout, "it fits") != 2 || again.Capacity > 20*mib {
			t.Errorf("with %q: got %q in a heap of %d bytes, want 16 MiB to fit closely", heap.Setting, r.Stdout, again.Capacity)
		}
	})
}

func TestMisuseOfTheHeapIsFlagged(t *testing.T) {
	t.Parallel()
	ForEachSHMEM(t, func(t *testing.T, shmem *testbed.MPI) {
		r := Run(t, shmem, heapJob(t, shmem, 3, "differ"))
		memoryOf(t, r.RunDir(t)).checkFinding(t, "asymmetric", []int{2}, "request 2", "999 bytes", "128 bytes")
		// The library may or may not survive these.
		for _, kind := range []string{"double_free", "unknown_free"} {
			r := Launch(t, shmem, heapJob(t, shmem, 1, kind))
			memoryOf(t, r.RunDir(t)).checkFinding(t, kind, []int{0}, "memory_heap.c:"+strconv.Itoa(LineOf(t, HeapSource, "/* second */")))
		}
	})
}

func TestTrafficIsCreditedToItsArray(t *testing.T) {
	t.Parallel()
	ForEachSHMEM(t, func(t *testing.T, shmem *testbed.MPI) {
		memoryOf(t, Run(t, shmem, heapJob(t, shmem, 2, "aim")).RunDir(t)).checkTargets(t, HeapSource, map[string][6]uint64{
			"*field =":             {2 * 25, 2 * 25 * 40, 2, 2 * 12},
			"*ghost =":             {2 * 26, 2 * 26 * 4},
			"ghost = shmem_malloc": {2, 2 * 4},
			"table":                {2 * 25, 2 * 25 * 4},
			"neighbour":            {2 * 25, 2 * 25 * 4},
			"counter":              {4: 2 * 7, 2 * 7 * 8},
		})
	})
}

func TestAllocMemAndWindows(t *testing.T) {
	t.Parallel()
	const source = "programs/memory_windows.c"
	ForEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		memory := memoryOf(t, Run(t, mpi, Job{Ranks: 2, Command: []string{Compile(t, mpi, source)}}).RunDir(t))
		if a, w := memory.AllocMem, memory.Windows; a.PeakBytes != 3500 || a.LiveBytes != 500 || w.PeakBytes != 8520 || w.LiveBytes != 0 {
			t.Errorf("got %+v and %+v, want peaks of 3500 and 8520 bytes, and 500 and 0 live", a, w)
		}
		memory.AllocMem.checkSites(t, source, map[string][4]uint64{"&brief": {1, 3000, 3000, 0}, "&leaked": {1, 500, 500, 500}})
		memory.Windows.checkSites(t, source, map[string][4]uint64{
			"MPI_Win_create(": {1, 400, 400, 0}, "MPI_Win_allocate(": {1, 8000, 8000, 0}, "sizeof first": {1, 40, 40, 0}, "sizeof second": {1, 80, 80, 0},
		})
		memory.checkTargets(t, source, map[string][6]uint64{"MPI_Win_create(": {2, 2 * 16}, "MPI_Win_allocate(": {2: 2, 2 * 8}})
	})
}
