package harness

import (
	"testing"

	"commlens/tests/testbed"
)

// LaunchBoth runs a job without the profiler and with it, and checks that the
// exit status is the same.
func LaunchBoth(t *testing.T, mpi *testbed.MPI, j Job) (plain, profiled *Result) {
	t.Helper()
	unprofiled := j
	unprofiled.Unprofiled = true
	first, second := Start(t, mpi, unprofiled), Start(t, mpi, j)
	plain, profiled = first.Finish(t), second.Finish(t)
	if profiled.Status != plain.Status {
		t.Errorf("got the status %d, want %d as unprofiled\nstderr:\n%s\nunprofiled:\n%s",
			profiled.Status, plain.Status, Tail(profiled.Stderr), Tail(plain.Stderr))
	}
	return plain, profiled
}
