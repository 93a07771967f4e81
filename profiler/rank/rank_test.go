package rank

import (
	"testing"
	"time"

	"commlens/profiler/format"
	"commlens/profiler/rank/event"
)

// startRank returns a rank that takes a rig's records, with a snapshot due at every step.
func startRank(t *testing.T, settings ...string) (*Rank, *rig) {
	var environ []*byte
	for _, setting := range append(settings, "COMMLENS_DIR="+t.TempDir()) {
		environ = append(environ, &append([]byte(setting), 0)[0])
	}
	rig := newRig(1)
	rig.shared.Environ, rig.shared.Now = &append(environ, nil)[0], event.Clock{Ticks: 1e9, MonotonicNs: 1e9}
	r := Start(rig.shared, &Own{})
	r.output.wait()
	t.Cleanup(func() { r.output.wait() })
	r.snapshots = snapshotTimer{interval: time.Hour}
	return r, rig
}

func TestABlockOfTheTraceDoesNotCostASnapshot(t *testing.T) {
	r, rig := startRank(t, "COMMLENS_TRACE=1", "COMMLENS_TRACE_LIMIT=64K")
	for i := range uint64(2000) {
		rig.add(0, post(10+4*i, 11+4*i, 0))
		rig.add(0, wait(12+4*i, 13+4*i, i))
	}
	r.Step()
	if r.saved.Kind != format.EndSnapshot {
		t.Errorf("the last save is %+v, want a snapshot", r.saved)
	}
}

func TestASnapshotWaitsForASlowDisk(t *testing.T) {
	r, _ := startRank(t)
	disk := make(chan error)
	r.output.submit(func() error { return <-disk })
	if sleep := r.Step(); sleep <= 0 || r.saved != (format.End{}) {
		t.Errorf("while the disk is busy, the worker sleeps for %v and has saved %+v", sleep, r.saved)
	}
	close(disk)
	r.output.wait()
	r.Step()
	if r.saved.Kind != format.EndSnapshot {
		t.Errorf("the last save is %+v, want a snapshot", r.saved)
	}
}
