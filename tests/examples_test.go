package tests

import (
	"maps"
	"math/bits"
	"path/filepath"
	"strings"
	"testing"

	"commlens/profiler/format"
	"commlens/tests/testbed"
)

const (
	haloSource  = "../examples/halo.c"
	haloRowSize = 512 * 8
)

func TestHaloExample(t *testing.T) {
	const ranks, steps = 4, 30
	const messages, sums = ranks * steps * 2, ranks * steps / 10
	forEachMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		r := run(t, mpi, job{Ranks: ranks, Command: []string{compile(t, mpi, haloSource, "-O2"), "30"}})
		if want := "heat after 30 steps: 4000.000\n"; r.Stdout != want {
			t.Errorf("got the output %q, want %q", r.Stdout, want)
		}
		report := r.report(t)
		checkOnlyCalls(t, report, map[string]totals{
			"MPI_Init": {ranks}, "MPI_Comm_rank": {ranks}, "MPI_Comm_size": {ranks}, "MPI_Finalize": {ranks},
			"MPI_Isend":     {messages, messages * haloRowSize, 0},
			"MPI_Irecv":     {messages, 0, messages * haloRowSize},
			"MPI_Waitall":   {ranks * steps},
			"MPI_Allreduce": {sums, sums * 8, sums * 8},
		})
		want := matrix{}
		for rank := range ranks {
			want.add(rank, (rank+1)%ranks, steps, steps*haloRowSize)
			want.add((rank+1)%ranks, rank, steps, steps*haloRowSize)
		}
		want.check(t, report)
		checkSite(t, report, haloSource, "MPI_Isend(strip[1]", "exchange_halos", ranks*steps)
		checkSite(t, report, haloSource, "MPI_Isend(strip[rows]", "exchange_halos", ranks*steps)
		checkSite(t, report, haloSource, "MPI_Allreduce(", "total_heat", sums)
		for _, profile := range r.profiles(t) {
			checkWhole(t, profile)
			checkRegions(t, profile, map[string]uint64{"solve": 1, "solve/exchange": steps, "solve/diffuse": steps})
			checkHaloSizes(t, profile, steps)
		}
		text := outputOf(t, testbed.Tool(), "report", r.runDir(t))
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
	if want := map[int]uint64{bits.Len(haloRowSize): 4 * steps, bits.Len(8): steps / 10}; !maps.Equal(got, want) {
		t.Errorf("rank %d: got the size bins %v, want %v", profile.Rank, got, want)
	}
}

// checkSite checks the one site on the line that holds text, which begins with
// the call's C name in any case. A function's name may carry a qualifier.
func checkSite(t *testing.T, report *reportJSON, source, text, function string, count uint64) {
	t.Helper()
	line := lineOf(t, source, text)
	call, _, _ := strings.Cut(text, "(")
	var same, found []reportSite
	for _, site := range report.Sites {
		if strings.EqualFold(site.Call, call) {
			same = append(same, site)
			if site.Line == line && filepath.Base(site.File) == filepath.Base(source) {
				found = append(found, site)
			}
		}
	}
	if len(found) != 1 || found[0].Count != count || !strings.Contains(found[0].Function, function) {
		t.Errorf("got the sites %+v, want one of %d calls in %s (%s:%d)", same, count, function, source, line)
	}
}

func TestHistogramExample(t *testing.T) {
	const pes, addsPerPair, binBytes = 4, 4 * 64, 64 * 8
	const adds = pes * pes * addsPerPair
	forEachSHMEM(t, func(t *testing.T, shmem *testbed.MPI) {
		r := run(t, shmem, job{Ranks: pes, Command: []string{compile(t, shmem, "../examples/histogram.c", "-O2")}})
		if want := "4096 samples\n"; r.Stdout != want {
			t.Errorf("got the output %q, want %q", r.Stdout, want)
		}
		report := r.report(t)
		checkOnlyCalls(t, report, map[string]totals{
			"shmem_init": {pes}, "shmem_my_pe": {pes}, "shmem_n_pes": {pes}, "shmem_finalize": {pes},
			"shmem_calloc": {pes}, "shmem_free": {pes}, "shmem_barrier_all": {3 * pes},
			"shmem_long_atomic_add": {adds, adds * 8, 0},
			"shmem_long_get":        {pes, 0, pes * binBytes},
		})
		want := matrix{}
		for from := range pes {
			want.add(from, 0, 1, binBytes)
			for to := range pes {
				want.add(from, to, addsPerPair, addsPerPair*8)
			}
		}
		want.check(t, report)
		if heap := memoryOf(t, r.runDir(t)).Symmetric; heap.PeakBytes != binBytes || heap.LiveBytes != 0 {
			t.Errorf("got the heap %+v, want a peak of %d bytes and none live", heap, binBytes)
		}
	})
}
