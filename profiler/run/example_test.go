package run_test

import (
	"cmp"
	"fmt"
	"log"
	"maps"
	"slices"

	"commlens/profiler/format"
	"commlens/profiler/run"
	"commlens/profiler/symbol"
)

// This prints the three call sites that took most time, over all ranks.
func Example() {
	r, err := run.Open("testdata/version-1.commlens") // a pack; a run's folder works alike
	if err != nil {
		log.Fatal(err)
	}
	symbols := symbol.ForRun(r, symbol.Options{})

	timeNs := map[symbol.Place]uint64{}
	coverage, err := r.Each(nil, func(p *format.Profile) {
		for i, site := range p.Sites {
			if p.Functions[site.Function].Class.Communicates() {
				timeNs[symbols.Place(p, i)] += site.TimeNs
			}
		}
	})
	if err != nil {
		log.Fatal(err)
	}

	fmt.Printf("%d ranks, %d missing\n", r.WorldSize, len(coverage.Missing))
	places := slices.SortedFunc(maps.Keys(timeNs), func(a, b symbol.Place) int {
		return cmp.Compare(timeNs[b], timeNs[a])
	})
	for _, place := range places[:min(3, len(places))] {
		fmt.Printf("%.3f ms  %v\n", float64(timeNs[place])/1e6, place)
	}
	// Output:
	// 2 ranks, 0 missing
	// 201.684 ms  MPI_Waitall in exchange_halos (halo.c:25)
	// 27.858 ms  MPI_Allreduce in total_heat (halo.c:44)
	// 0.288 ms  MPI_Irecv in exchange_halos (halo.c:20)
}
