package export

import (
	"cmp"
	"strings"

	"commlens/profiler/calls"
	"commlens/profiler/internal/analysis/trace"
	"commlens/profiler/internal/output/export/otf2"
)

// pattern is how a collective moves its data. OTF2's list serves for all formats.
type pattern struct {
	otf2.Operation
	neighbours bool // only between the neighbours in a topology
	persistent bool // a start, and the trace does not say of what
}

func (p pattern) rooted() bool {
	return p.Operation >= otf2.Bcast && p.Operation <= otf2.Scatterv || p.Operation == otf2.Reduce
}

// operations goes by MPI's blocking names, and by OpenSHMEM's shapes.
var operations = map[string]otf2.Operation{
	"bcast": otf2.Bcast, "gather": otf2.Gather, "gatherv": otf2.Gatherv, "scatter": otf2.Scatter, "scatterv": otf2.Scatterv,
	"allgather": otf2.Allgather, "allgatherv": otf2.Allgatherv,
	"alltoall": otf2.Alltoall, "alltoallv": otf2.Alltoallv, "alltoallw": otf2.Alltoallw,
	"allreduce": otf2.Allreduce, "reduce": otf2.Reduce, "scan": otf2.Scan, "exscan": otf2.Exscan,
	"reduce_scatter": otf2.ReduceScatter, "reduce_scatter_block": otf2.ReduceScatterBlock,
	"shmem_broadcast": otf2.Bcast, "shmem_collect": otf2.Allgatherv, "shmem_fcollect": otf2.Allgather,
	"shmem_alltoall": otf2.Alltoall, "shmem_reduce": otf2.Allreduce,
	"barrier": otf2.Barrier, "comm_agree": otf2.Barrier, "shmem_barrier": otf2.Barrier,
	"win_fence": otf2.Barrier, "file_sync": otf2.Barrier, "file_set_view": otf2.Barrier, "file_set_size": otf2.Barrier,
	"file_set_atomicity": otf2.Barrier, "file_preallocate": otf2.Barrier,
	"comm_free": otf2.DestroyHandle, "comm_disconnect": otf2.DestroyHandle, "win_free": otf2.DestroyHandle, "file_close": otf2.DestroyHandle,
	"shmem_release": otf2.DestroyHandle, "allocate": otf2.Allocate, "free": otf2.Deallocate,
	"start": otf2.Alltoallv, "startall": otf2.Alltoallv,
}

// patterns remembers the pattern of each function.
type patterns map[string]pattern

func (known patterns) of(function string) pattern {
	p, ok := known[function]
	if ok {
		return p
	}
	name := calls.Lookup(function).Shape
	if calls.FamilyOf(function) == calls.MPI {
		_, name, _ = strings.Cut(strings.ToLower(function), "_")
		name = strings.TrimPrefix(strings.TrimSuffix(name, "_init"), "i")
	}
	name, p.neighbours = strings.CutPrefix(name, "neighbor_")
	p.persistent = strings.HasPrefix(name, "start")
	if p.Operation, ok = operations[name]; !ok {
		p.Operation = otf2.CreateHandle
	}
	known[function] = p
	return p
}

// ofPart takes a collective in a mark, which names no function, for a start.
func (known patterns) ofPart(part *trace.Part) pattern {
	return known.of(cmp.Or(part.Call.Function.Name, "MPI_Startall"))
}
