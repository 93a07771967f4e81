package cli

import (
	"fmt"
	"testing"

	"commlens/profiler/format"
	"commlens/profiler/internal/runtest"
)

func TestNumbersOfPEsAsPeopleWriteThem(t *testing.T) {
	for text, want := range map[string]peCount{
		"1000000": 1e6, "1,000,000": 1e6, "1e6": 1e6, "2.5e3": 2500, "010": 10,
		"0": 0, "-4": 0, "1.5": 0, "1,5": 0, "NaN": 0, "1e99": 0, "many": 0, "": 0,
	} {
		var got peCount
		if err := got.Set(text); got != want || (err == nil) != (want > 0) {
			t.Errorf("%q: got %d and %v, want %d", text, got, err, want)
		}
	}
}

func TestGrowthHasTheWarningsOfEveryRun(t *testing.T) {
	arguments := []string{"memory", "--json"}
	for _, size := range []int{1, 2, 4} {
		world := runtest.NewWorld(size)
		for _, r := range world {
			r.Modules[0].Path = fmt.Sprint("/nowhere/app", size)
			site := r.Call("shmem_malloc", format.ClassHeap, 1, 1, 1, 0)
			r.Symmetric = format.Heap{Allocations: 1, Sites: []format.HeapSite{{Site: site, Allocations: 1}}}
		}
		arguments = append(arguments, world.Save(t).Dir)
	}
	runtest.Contains(t, succeed(t, arguments...), "app1 is not on", "app2 is not on", "app4 is not on")
}
