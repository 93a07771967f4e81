package export

import (
	"fmt"
	"strings"
	"testing"

	"commlens/profiler/calls"
	"commlens/profiler/format"
	"commlens/profiler/internal/analysis/trace/tracetest"
	"commlens/profiler/internal/output/export/otf2"
	"commlens/profiler/internal/runtest"
)

// actions returns a rank's actions without its number.
func actions(t *testing.T, path string, rank int) string {
	t.Helper()
	var kept []string
	for line := range strings.Lines(read(t, path, fmt.Sprintf("rank-%d.txt", rank))) {
		if !strings.HasPrefix(line, "#") {
			kept = append(kept, strings.Join(strings.Fields(line)[1:], " "))
		}
	}
	return strings.Join(kept, "; ")
}

func TestReplayOfAWindowHasOnlyWholeMessages(t *testing.T) {
	path, notes := exported(t, threeMessages().Save(t), Options{Format: "simgrid", Window: Window{28 * ms, 48 * ms}})
	runtest.Equal(t, "rank 0", actions(t, path, 0), "init; compute 2; send 1 1 200; compute 17; waitall; finalize")
	runtest.Equal(t, "rank 1", actions(t, path, 1), "init; recv 0 1 200; compute 12; waitall; finalize")
	runtest.Contains(t, notes, "is not in the export: 1 in all")
}

func TestReplayLearnsASizeLongAfterItsReceive(t *testing.T) {
	const barriers = 5000 // more than a script's buffer holds
	w := tracetest.NewWorld(2)
	done := w[1].Post("MPI_Irecv", 10, 0, 0, tracetest.Receive(0, 7, 12345))
	w[1].Post("MPI_Irecv", 10, 0, 0, tracetest.Receive(0, 8, 1))
	for i := range uint64(barriers) {
		for _, rank := range w {
			rank.Call("MPI_Barrier", 20, i*ms, (i+1)*ms, tracetest.Barrier())
		}
	}
	w[0].Call("MPI_Send", 30, barriers*ms, (barriers+1)*ms, tracetest.Send(1, 7, 12345))
	w[1].Call("MPI_Wait", 40, barriers*ms, (barriers+1)*ms, done)
	w.Finalize((barriers + 1) * ms)
	path, _ := exported(t, w.Save(t), Options{Format: "simgrid"})
	runtest.Equal(t, "rank 1", actions(t, path, 1), "init; irecv 0 1 12345; "+strings.Repeat("barrier; ", barriers)+"wait 0 1 1; waitall; finalize")
}

func TestReplayKeepsTheTimeOfWhatItCannotExpress(t *testing.T) {
	w := tracetest.NewWorld(2)
	w[0].Call("shmem_int_p", 10, 1*ms, 3*ms, format.Part{Kind: format.PartPut, Peer: 1, Bytes: 4})
	w[0].Call("shmem_int_p", 10, 4*ms, 7*ms, format.Part{Kind: format.PartPut, Peer: 1, Bytes: 4})
	w[0].Call("MPI_Gather", 20, 7*ms, 8*ms, tracetest.Collective(1, 40, 0))
	w[1].Call("MPI_Gather", 20, 0, 8*ms, tracetest.Collective(1, 40, 80))
	w.Finalize(8 * ms)
	path, notes := exported(t, w.Save(t), Options{Format: "simgrid"})
	runtest.Equal(t, "rank 0", actions(t, path, 0), "init; compute 2; sleep 0.005000000; gather 40 40 1; waitall; finalize")
	runtest.Contains(t, notes, "2 shmem_int_p")
	runtest.Contains(t, read(t, path, "notes.txt"), notes)
}

func TestReplayCountsTheWaitAtAFenceOrAFileOnce(t *testing.T) {
	for _, call := range []string{"MPI_Win_fence", "MPI_File_close"} {
		w := tracetest.NewWorld(2)
		w[0].Call(call, 10, 1*ms, 13*ms, tracetest.Barrier())
		w[1].Call(call, 10, 10*ms, 13*ms, tracetest.Barrier())
		w.Finalize(13 * ms)
		path, notes := exported(t, w.Save(t), Options{Format: "simgrid"})
		runtest.Equal(t, "rank 0", actions(t, path, 0), "init; compute 1; barrier; sleep 0.003000000; waitall; finalize")
		runtest.Equal(t, "rank 1", actions(t, path, 1), "init; compute 10; barrier; sleep 0.003000000; waitall; finalize")
		runtest.Contains(t, notes, "2 "+call)
	}
}

func TestOnlyWhatMakesAHandleIsCalledSo(t *testing.T) {
	for call, want := range map[string]otf2.Operation{
		"MPI_Win_fence": otf2.Barrier, "MPI_File_set_view": otf2.Barrier, "MPI_File_sync": otf2.Barrier,
		"MPI_Win_allocate": otf2.CreateHandle, "MPI_Win_free": otf2.DestroyHandle, "MPI_File_close": otf2.DestroyHandle,
		"shmem_malloc": otf2.Allocate, "shmem_free": otf2.Deallocate,
	} {
		runtest.Equal(t, call, otf2Operation(calls.Lookup(call).Facts), want)
	}
}
