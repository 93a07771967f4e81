package main

import (
	"slices"
	"strings"
	"testing"
)

func TestUnlistedFunctionsThatMayCommunicateLeaveAGap(t *testing.T) {
	for abi, c := range map[string]struct {
		header string
		want   []string
	}{
		"mpiabi": {`
int MPIX_Buffer(const void *data, MPI_Comm comm);
int MPIX_Child(MPI_Comm comm, MPI_Comm *child);
int MPIX_Peer(int target_rank, MPI_Win win);
int MPIX_Put_notify(const void *, int, MPI_Datatype, int, MPI_Aint, int, MPI_Datatype, MPI_Win, int);
int MPIX_Requests(int count, MPI_Request requests[]);
int MPIX_Query(MPI_Comm comm, int *rank);
int MPIX_Hash(const void *data, int length);
int MPI_Comm_set_attr(MPI_Comm comm, int key, void *value);
int MPI_Send(const void *data, int count, MPI_Datatype type, int dest, int tag, MPI_Comm comm);
int MPI_Ssend(const void *data, int dest);`,
			[]string{"MPIX_Buffer", "MPIX_Child", "MPIX_Peer", "MPIX_Put_notify", "MPIX_Requests", "MPI_Ssend"}},
		"shmem": {`
void shmemx_int_peer(int *dest, int pe);
void shmemx_team(shmem_team_t team, void *dest);
void shmem_info_get_name(char *name);
int shmem_pe_accessible(int pe);
void *shmem_ptr(const void *dest, int pe);`,
			[]string{"shmemx_int_peer", "shmemx_team"}},
	} {
		lib := &library{abi: abi, exported: map[string]bool{}}
		lib.declared, _ = parseHeader(c.header)
		for name := range lib.declared {
			lib.exported[name] = true
		}
		b, err := newBackend(lib)
		if err != nil {
			t.Fatal(err)
		}
		if notes := strings.Count(b.source(), `cl_note("!`); !slices.Equal(b.Unknown, c.want) || notes != len(c.want) {
			t.Errorf("%s: got %v with %d notes, want %v", abi, b.Unknown, notes, c.want)
		}
	}
}
