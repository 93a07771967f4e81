package calls

import (
	"strings"
	"testing"
)

// The roles are counted off the prototypes in the two standards.
func TestFormsFollowByRule(t *testing.T) {
	for _, c := range []struct {
		symbol, roles string
		form          Form
		elementBytes  int
	}{
		{"MPI_Irecv_c", "_ count type peer tag comm request", Nonblocking, 0},
		{"MPI_Ssend_init", "_ count type peer tag comm request", Persistent, 0},
		{"MPIX_Bcast_init", "_ count type root comm _ request", Persistent, 0},
		{"MPI_Rget", "_ count type peer _ _ _ window request", Nonblocking, 0},
		{"MPI_File_iread_at_all", "file _ _ count type request", Nonblocking, 0},
		{"MPI_File_write_all_begin", "file _ count type", Nonblocking, 0},
		{"MPI_Iprobe", "peer tag comm flag status", Blocking, 0},
		{"shmem_ctx_put128_signal_nbi", "context remote _ count _ _ _ peer", Implicit, 16},
		{"shmem_uint64_atomic_fetch_add_nbi", "_ remote _ peer", Implicit, 0},
		{"shmem_broadcast32", "remote _ count root first log_stride members", Blocking, 4},
		{"shmem_broadcastmem", "team remote _ count root", Blocking, 1},
	} {
		got := Lookup(c.symbol)
		if strings.Join(got.Roles, " ") != c.roles || got.Form != c.form || got.ElementBytes != c.elementBytes || got.Name != strings.TrimSuffix(c.symbol, "_c") {
			t.Errorf("%s: got %+v", c.symbol, got)
		}
	}
}
