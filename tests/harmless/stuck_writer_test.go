package harmless

import (
	"strings"
	"testing"
	"time"

	. "commlens/tests/internal/harness"
	"commlens/tests/testbed"
)

// The writer cannot save, and blocks as it says so to a full pipe. Go has no monitor
// thread to take its processor away, and yet the worker must drain and collect.
func TestAStuckWriterDoesNotStopTheJob(t *testing.T) {
	WithOneMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		t.Parallel()
		const fill = `mkfifo full; exec 2<>full; dd if=/dev/zero of=full oflag=nonblock 2>/dev/null; `
		j := withoutLauncher("sh", "-c", fill+`COMMLENS_DIR=/dev/null/runs exec "$@"`, "sh", Compile(t, mpi, "programs/garbage.c"))
		j.Limit = 50 * time.Second // a thread waits a minute for a full ring
		if r := Launch(t, mpi, j); !strings.Contains(r.Stdout, "done") {
			t.Errorf("the job did not get to its end: %q", r.Stdout)
		}
	})
}
