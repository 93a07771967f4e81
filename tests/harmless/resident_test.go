package harmless

import (
	"testing"

	. "commlens/tests/internal/harness"
	"commlens/tests/testbed"
)

// The snapshots of a long job leave garbage, and Go's collector then takes memory of its own.
func TestManySnapshotsAddLittleResidentMemory(t *testing.T) {
	WithOneMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		program := Compile(t, mpi, "-O2", "programs/own_code.c")
		peak := func(interval string) uint64 {
			j := Job{Ranks: 1, Command: []string{program}, Env: []string{"COMMLENS_SNAPSHOT=" + interval}}
			return Run(t, mpi, j).Profiles(t)[0].Process.PeakResident
		}
		if few, many := peak("1h"), peak("10ms"); many > few+768<<10 {
			t.Errorf("the peak is %d KiB with many snapshots, and %d KiB with few", many>>10, few>>10)
		} else {
			t.Logf("from %d KiB to %d KiB", few>>10, many>>10)
		}
	})
}
