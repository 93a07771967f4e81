package server

import (
	"runtime"
	"runtime/metrics"
	"strings"
	"testing"
	"time"

	"commlens/profiler/internal/fabric/server/api"
	"commlens/profiler/internal/runtest"
	"commlens/profiler/internal/topology"
)

// highestHeap returns the most that any collection found alive during some work.
func highestHeap(work func()) (most uint64) {
	runtime.GC()
	done := make(chan struct{})
	go func() { defer close(done); work() }()
	for live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}; ; {
		metrics.Read(live)
		most = max(most, live[0].Value.Uint64())
		select {
		case <-done:
			return most
		case <-time.After(time.Millisecond):
		}
	}
}

// A profile of a few kilobytes can decode to many megabytes.
func TestAReportsProfilesAreNotAllHeldAtOnce(t *testing.T) {
	const ranks, each = 128, 2 << 20
	w := newWorld(t, func(w *world) { w.config.AgentInterval = time.Minute })
	text := strings.Repeat("x", each)
	job := w.launch("a", 0, 0, 0)
	job.hosts = make([]int, ranks)
	job.fill = func(r runtest.Rank, _ uint64) { r.Process.Libraries = []string{text} }
	if most := highestHeap(func() { w.pass(1) }); most > ranks*each/3 {
		t.Errorf("the server held %d MiB, of profiles that have %d in all", most>>20, ranks*each>>20)
	}
	runtest.Equal(t, "ranks seen", get[api.Job](w, "jobs/a").Job.RanksSeen, ranks)
}

func TestADamagedProfileIsAProblemAndSpoilsNoOther(t *testing.T) {
	w := newWorld(t)
	w.launch("a", 0, 0, 0).fill = func(r runtest.Rank, _ uint64) { r.Rank *= 7 } // which is outside its world
	w.pass(1)
	runtest.Contains(t, strings.Join(get[api.Status](w, "status").Problems, "\n"), "n0: rank", "of commlens-a")
	runtest.Equal(t, "ranks seen", get[api.Job](w, "jobs/a").Job.RanksSeen, 1)
}

func TestOnlyAHostWithOneCableIsMeasured(t *testing.T) {
	network, err := topology.Read(strings.NewReader(`Hca 1 "both mlx5_0"
Hca 1 "both mlx5_1"
Hca 1 "second mlx5_0"
Hca 1 "second mlx5_1"
Switch 3 "leaf"
[1] "both mlx5_0"[1]
[2] "both mlx5_1"[1]
[3] "second mlx5_1"[1]`))
	runtest.Check(t, err)
	runtest.Equal(t, "with two", onlyCable(network, "both"), topology.None)
	runtest.Equal(t, "with one, on its second adapter", onlyCable(network, "second"), network.LinkAt(len(network.Nodes)-1, 3)^1)
}
