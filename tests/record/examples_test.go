package record

import (
	"maps"
	"math/bits"
	"strings"
	"testing"

	"commlens/profiler/format"
	. "commlens/tests/internal/harness"
	"commlens/tests/testbed"
)

func TestHaloExample(t *testing.T) {
	const ranks, steps = 4, 30
	const messages, sums = ranks * steps * 2, ranks * steps / 10
	ForEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		r := Run(t, mpi, Job{Ranks: ranks, Command: []string{Compile(t, mpi, HaloSource, "-O2"), "30"}})
		if want := "heat after 30 steps: 4000.000\n"; r.Stdout != want {
			t.Errorf("got the output %q, want %q", r.Stdout, want)
		}
		report := r.Report(t)
		CheckOnlyCalls(t, report, map[string]Totals{
			"MPI_Init": {ranks}, "MPI_Comm_rank": {ranks}, "MPI_Comm_size": {ranks}, "MPI_Finalize": {ranks},
			"MPI_Isend":     {messages, messages * HaloRowSize, 0},
			"MPI_Irecv":     {messages, 0, messages * HaloRowSize},
			"MPI_Waitall":   {ranks * steps},
			"MPI_Allreduce": {sums, sums * 8, sums * 8},
		})
		want := Matrix{}
		for rank := range ranks {
			want.Add(rank, (rank+1)%ranks, steps, steps*HaloRowSize)
			want.Add((rank+1)%ranks, rank, steps, steps*HaloRowSize)
		}
		want.Check(t, report)
		CheckSite(t, report, HaloSource, "MPI_Isend(strip[1]", "exchange_halos", ranks*steps)
		CheckSite(t, report, HaloSource, "MPI_Isend(strip[rows]", "exchange_halos", ranks*steps)
		CheckSite(t, report, HaloSource, "MPI_Allreduce(", "total_heat", sums)
		for _, profile := range r.Profiles(t) {
			CheckWhole(t, profile)
			CheckRegions(t, profile, map[string]uint64{"solve": 1, "solve/exchange": steps, "solve/diffuse": steps})
			checkHaloSizes(t, profile, steps)
		}
		text := OutputOf(t, testbed.Tool(), "report", r.RunDir(t))
		for _, want := range []string{"MPI_Waitall", "exchange_halos (", "halo.c:", "exchange"} {
			if !strings.Contains(text, want) {
				t.Errorf("the text report lacks %q:\n%s", want, text)
			}
		}
	})
}

func checkHaloSizes(t *testing.T, profile *format.Profile, steps uint64) {
	t.Helper()
	got := map[int]uint64{}
	for _, site := range profile.Sites {
		for i, count := range site.Sizes.Counts {
			if count > 0 {
				got[site.Sizes.First+i] += count
			}
		}
	}
	if want := map[int]uint64{bits.Len(HaloRowSize): 4 * steps, bits.Len(8): steps / 10}; !maps.Equal(got, want) {
		t.Errorf("rank %d: got the size bins %v, want %v", profile.Rank, got, want)
	}
}

func TestHistogramExample(t *testing.T) {
	const pes, addsPerPair, binBytes = 4, 4 * 64, 64 * 8
	const adds = pes * pes * addsPerPair
	ForEachSHMEM(t, func(t *testing.T, shmem *testbed.MPI) {
		r := Run(t, shmem, Job{Ranks: pes, Command: []string{Compile(t, shmem, "../../examples/histogram.c", "-O2")}})
		if want := "4096 samples\n"; r.Stdout != want {
			t.Errorf("got the output %q, want %q", r.Stdout, want)
		}
		report := r.Report(t)
		CheckOnlyCalls(t, report, map[string]Totals{
			"shmem_init": {pes}, "shmem_my_pe": {pes}, "shmem_n_pes": {pes}, "shmem_finalize": {pes},
			"shmem_calloc": {pes}, "shmem_free": {pes}, "shmem_barrier_all": {3 * pes},
			"shmem_long_atomic_add": {adds, adds * 8, 0},
			"shmem_long_get":        {pes, 0, pes * binBytes},
		})
		want := Matrix{}
		for from := range pes {
			want.Add(from, 0, 1, binBytes)
			for to := range pes {
				want.Add(from, to, addsPerPair, addsPerPair*8)
			}
		}
		want.Check(t, report)
		if heap := memoryOf(t, r.RunDir(t)).Symmetric; heap.PeakBytes != binBytes || heap.LiveBytes != 0 {
			t.Errorf("got the heap %+v, want a peak of %d bytes and none live", heap, binBytes)
		}
	})
}
