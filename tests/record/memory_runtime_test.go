package record

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"commlens/profiler/format"
	. "commlens/tests/internal/harness"
	"commlens/tests/testbed"
)

const trackRuntime = "COMMLENS_MEMORY=runtime"

type runtimeJSON struct {
	Tracked       bool
	Bytes, Blocks uint64
	PeakBytes     uint64        `json:"peak_bytes"`
	UntypedBytes  uint64        `json:"untyped_bytes"`
	SharedBytes   uint64        `json:"shared_bytes"`
	ByType        []runtimePart `json:"by_type"`
	ByCall        []runtimePart `json:"by_call"`
	ByLibrary     []runtimePart `json:"by_library"`
	BySite        []runtimePart `json:"by_site"`
	Tree          []runtimeNode
}

type runtimePart struct {
	Type, Call, Library, Function string
	Line                          int
	Bytes, Objects                uint64
	PeakBytes                     uint64 `json:"peak_bytes"`
}

type runtimeNode struct {
	Type, Parent string
	Objects      uint64
	Own          uint64 `json:"own_bytes"`
	Inclusive    uint64 `json:"inclusive_bytes"`
}

type growthJSON struct {
	Name, Fit  string
	PerPE      float64 `json:"bytes_per_pe"`
	PerLocalPE float64 `json:"bytes_per_local_pe"`
	Projected  uint64  `json:"projected_bytes"`
}

// sumOf adds up the parts whose type, call or library begins with a text.
func sumOf(parts []runtimePart, prefix string) (bytes uint64) {
	for _, part := range parts {
		if strings.HasPrefix(part.Type+part.Call+part.Library, prefix) {
			bytes += part.Bytes
		}
	}
	return bytes
}

func (m *memoryJSON) growthOf(name string) growthJSON {
	if i := slices.IndexFunc(m.Growth, func(g growthJSON) bool { return g.Name == name }); i >= 0 {
		return m.Growth[i]
	}
	return growthJSON{}
}

func initProgram(t *testing.T, mpi *testbed.MPI) string {
	if mpi.SHMEM {
		return Compile(t, mpi, "programs/memory_init.c", "-DSHMEM")
	}
	return Compile(t, mpi, "programs/memory_init.c")
}

func TestTrackedBytesMatchTheAllocator(t *testing.T) {
	t.Parallel()
	body := func(t *testing.T, mpi *testbed.MPI) {
		j := Job{Ranks: 1, Command: []string{initProgram(t, mpi)}, Unprofiled: true}
		var taken uint64
		_, err := fmt.Sscanf(Run(t, mpi, j).Stdout, "init took %d", &taken)
		Check(t, err)
		j.Unprofiled, j.Env = false, []string{trackRuntime}
		runtime := memoryOf(t, Run(t, mpi, j).RunDir(t)).Runtime
		// glibc adds 8 bytes to a block and rounds to 16: 16 on average.
		share := float64(runtime.Bytes+16*runtime.Blocks) / float64(taken)
		t.Logf("init took %d bytes; %d are tracked in %d blocks: %.1f%% with their overhead", taken, runtime.Bytes, runtime.Blocks, 100*share)
		if share < 0.9 || share > 1.05 {
			t.Errorf("got %.1f%% of what init took, want 90%% to 105%%", 100*share)
		}
		typed := sumOf(runtime.ByType, "")
		for view, bytes := range map[string]uint64{
			"calls": sumOf(runtime.ByCall, ""), "libraries": sumOf(runtime.ByLibrary, ""), "sites": sumOf(runtime.BySite, ""), "types": typed + runtime.UntypedBytes,
		} {
			if bytes != runtime.Bytes {
				t.Errorf("the %s add up to %d bytes, want %d", view, bytes, runtime.Bytes)
			}
		}
		if sumOf(runtime.ByLibrary, "libcommlens")+sumOf(runtime.ByLibrary, "(unknown)") > 0 {
			t.Errorf("got the libraries %+v, want only the runtime's", runtime.ByLibrary)
		}
		if mpi.Family == testbed.OpenMPI && (typed == 0 || sumOf(runtime.ByCall, "(outside any call)") == 0) {
			t.Errorf("got %d bytes with a type and the calls %+v, want types and PMIx's thread", typed, runtime.ByCall)
		}
	}
	ForEachMPI(t, body)
	ForEachSHMEM(t, body)
}

func TestAnnotationsAndAllocators(t *testing.T) {
	t.Parallel()
	const source, ownBytes = "programs/memory_runtime.c", 64 << 20
	verify := func(t *testing.T, mpi *testbed.MPI, preload string, flags ...string) {
		program := Compile(t, mpi, append([]string{source, "-D_GNU_SOURCE", "-pthread"}, flags...)...)
		r := Run(t, mpi, Job{Ranks: 1, Command: []string{program}, Env: []string{trackRuntime, "LD_PRELOAD=" + preload}})
		memory := memoryOf(t, r.RunDir(t))
		runtime := memory.Runtime
		const team, member = 1000 + 128, 200 + 8
		for _, want := range []runtimeNode{{"team", "", 2, 2 * team, 2*team + 5*member}, {"member", "team", 5, 5 * member, 5 * member}} {
			if !slices.Contains(runtime.Tree, want) {
				t.Errorf("the tree lacks %+v; the types are %+v", want, runtime.ByType)
			}
		}
		copied := runtimePart{Type: "member", Function: "make_team", Line: LineOf(t, source, "strdup("), Bytes: 5 * 8, PeakBytes: 5 * 8}
		if !slices.Contains(runtime.BySite, copied) {
			t.Errorf("the sites lack %+v", copied)
		}
		if runtime.PeakBytes > ownBytes/2 || sumOf(runtime.ByCall, "MPI_Comm_dup") > ownBytes/16 || sumOf(runtime.ByType, "scratch") != 0 {
			t.Errorf("got a peak of %d bytes and the calls %+v, which hold the program's own", runtime.PeakBytes, runtime.ByCall)
		}
		if sumOf(runtime.ByCall, "MPI_Init_thread") < 100_000 {
			t.Errorf("got the calls %+v, want init's memory", runtime.ByCall)
		}
		memory.checkFinding(t, "mismatched_stop", []int{0}, `"left"`, `"right"`)
		if !strings.Contains(r.Stderr, `commlens_memory_stop("right")`) {
			t.Errorf("got no warning of the mismatched stop:\n%s", r.Stderr)
		}
	}
	ForEachMPI(t, func(t *testing.T, mpi *testbed.MPI) { verify(t, mpi, testbed.Library()) })
	WithOneMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		t.Run("position-dependent", func(t *testing.T) { verify(t, mpi, testbed.Library(), "-fno-pie", "-no-pie", "-Wl,-z,now") })
		t.Run("jemalloc first", func(t *testing.T) { verify(t, mpi, NeedFile(t, "/usr/lib/*/libjemalloc.so.2")+":"+testbed.Library()) })
		t.Run("tcmalloc last", func(t *testing.T) {
			verify(t, mpi, testbed.Library()+":"+NeedFile(t, "/usr/lib/*/libtcmalloc_minimal.so.4"))
		})
	})
}

func TestMallocIsLeftAloneByDefault(t *testing.T) {
	t.Parallel()
	WithOneMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		program := Compile(t, mpi, "programs/memory_binding.c", "-D_GNU_SOURCE", "-fPIE", "-pie")
		for setting, want := range map[string]string{"COMMLENS_MEMORY=off": "/libc.so", "COMMLENS_MEMORY=Runtime": "/libcommlens.so"} {
			r := Run(t, mpi, Job{Ranks: 1, Command: []string{program}, Env: []string{setting}})
			if tracked := memoryOf(t, r.RunDir(t)).Runtime.Tracked; strings.Count(r.Stdout, want) != 2 || tracked == (want == "/libc.so") {
				t.Errorf("%s: malloc is that of %q, want %s; tracked is %v", setting, r.Stdout, want, tracked)
			}
		}
	})
}

func TestAllocationsAppearInTheTrace(t *testing.T) {
	t.Parallel()
	WithOneMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		r := Run(t, mpi, Job{Ranks: 2, Command: []string{Compile(t, mpi, "programs/memory_windows.c")}, Env: []string{trackRuntime, Tracing}})
		p := r.Profiles(t)[0]
		trace, err := format.OpenTrace(TracePath(r.RunDir(t), p))
		Check(t, err)
		allocated, live := map[format.Pool]uint64{}, map[format.Pool]uint64{}
		for record, err := trace.Next(); !errors.Is(err, io.EOF); record, err = trace.Next() {
			Check(t, err)
			if slices.ContainsFunc(record.Parts, func(part format.Part) bool { return part.Kind == format.PartFinalize }) {
				break
			}
			for _, part := range record.Parts {
				if part.Kind == format.PartAllocate {
					allocated[part.Pool] += part.Bytes
				}
				if part.Kind == format.PartAllocate || part.Kind == format.PartFree {
					live[part.Pool] = part.Obtained
				}
			}
		}
		if allocated[format.PoolMPI] != 3500+8520 || live[format.PoolMPI] != 500 {
			t.Errorf("got %v allocated and %v live, want 3500 + 8520 and 500 bytes of MPI's pool", allocated, live)
		}
		// The runtime's own threads go on after the last call.
		if got, want := live[format.PoolRuntime], p.Runtime.Total.Bytes; max(got, want)-min(got, want) > want/100 || allocated[format.PoolRuntime] < want {
			t.Errorf("got %d bytes of the runtime live in the trace, and %d in the profile", got, want)
		}
	})
}

// procBytes returns the size of an ompi_proc_t, which its own class states.
func procBytes(t *testing.T, mpi *testbed.MPI, runtime runtimeJSON) float64 {
	i := slices.IndexFunc(runtime.ByType, func(part runtimePart) bool { return part.Type == "ompi_proc_t" })
	if i < 0 {
		t.Fatalf("got the types %+v, want ompi_proc_t", runtime.ByType)
	}
	if mpi.Major == 4 && mpi.Prefix == "" {
		return 120
	}
	return float64(runtime.ByType[i].Bytes / runtime.ByType[i].Objects)
}

func TestAFitPredictsALargerRun(t *testing.T) {
	ForEachSHMEM(t, func(t *testing.T, shmem *testbed.MPI) {
		var runs []string
		for _, pes := range []int{2, 4, 8, 16} {
			runs = append(runs, Run(t, shmem, Job{Ranks: pes, Command: []string{initProgram(t, shmem)}, Env: []string{trackRuntime}}).RunDir(t))
		}
		fitted, actual := memoryOf(t, runs[0], runs[1], runs[2], "--at", "16"), memoryOf(t, runs[3]).Runtime
		want := growthJSON{Name: "ompi_proc_t", Fit: "exact", PerPE: procBytes(t, shmem, actual), Projected: sumOf(actual.ByType, "ompi_proc_t")}
		if got := fitted.growthOf("ompi_proc_t"); got != want || fitted.Projection.Verified {
			t.Errorf("got %+v, verified %v; want %+v, unverified", got, fitted.Projection.Verified, want)
		}
		if actual.SharedBytes == 0 || !slices.ContainsFunc(actual.Tree, func(n runtimeNode) bool { return n.Parent != "" && n.Inclusive > 0 }) {
			t.Errorf("got %d shared bytes and the tree %+v, want mappings and objects that belong to others", actual.SharedBytes, actual.Tree)
		}
	})
}

func TestNodesTellLocalGrowthFromTotal(t *testing.T) {
	WithLibrary(t, testbed.OpenMPI, func(t *testing.T, mpi *testbed.MPI) {
		cluster := StartCluster(t, 2, 1)
		var runs []string
		for _, size := range [][2]int{{2, 2}, {2, 3}, {1, 5}} {
			placement := slices.Sorted(slices.Values(slices.Repeat(cluster.Hosts[:size[0]], size[1])))
			command, err := cluster.Launch(mpi, placement, []string{trackRuntime, "LD_PRELOAD=" + testbed.Library()}, initProgram(t, mpi))
			Check(t, err)
			runs = append(runs, Run(t, mpi, Job{Command: command, Unprofiled: true}).RunDir(t))
		}
		memory := memoryOf(t, runs...)
		if got := memory.growthOf("ompi_proc_t"); got.PerPE != procBytes(t, mpi, memory.Runtime) || got.PerLocalPE != 0 || !memory.Projection.Verified {
			t.Errorf("got %+v, verified %v; want one for each PE of the job", got, memory.Projection.Verified)
		}
		endpoint := "mca_btl_vader_endpoint_t"
		if mpi.Major >= 5 {
			endpoint = "mca_btl_sm_endpoint_t"
		}
		if got := memory.growthOf(endpoint); got.PerPE != 0 || got.PerLocalPE <= 0 || got.Fit != "exact" {
			t.Errorf("got %+v, want shared memory's endpoints to follow the PEs of a node; all are %+v", got, memory.Growth)
		}
	})
}
