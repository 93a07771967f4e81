package export

import (
	"commlens/profiler/calls"
	"commlens/profiler/internal/analysis/trace"
	"commlens/profiler/internal/output/export/otf2"
)

// isUnnamed reports whether the trace does not say which collective a part began: it
// is a persistent one in an older trace. Only a start has parts enough to go on in a mark.
func isUnnamed(part *trace.Part) bool {
	return !part.Persistent && (part.Call.Facts.Operation == calls.Start || part.Call.Function.Name == "")
}

// otf2Operations holds OTF2's code for each kind of collective, by its calls.Counts.
var otf2Operations = map[calls.Collective][]otf2.Operation{
	calls.Barrier:       {otf2.Barrier},
	calls.Broadcast:     {otf2.Bcast},
	calls.Gather:        {otf2.Gather, otf2.Gatherv},
	calls.Scatter:       {otf2.Scatter, otf2.Scatterv},
	calls.Allgather:     {otf2.Allgather, otf2.Allgatherv},
	calls.Alltoall:      {otf2.Alltoall, otf2.Alltoallv, otf2.Alltoallw},
	calls.Reduce:        {otf2.Reduce},
	calls.Allreduce:     {otf2.Allreduce},
	calls.ReduceScatter: {otf2.ReduceScatterBlock, otf2.ReduceScatter},
	calls.Scan:          {otf2.Scan},
	calls.Exscan:        {otf2.Exscan},
	calls.Synchronize:   {otf2.Barrier},
	calls.Destroy:       {otf2.DestroyHandle},
	calls.Allocate:      {otf2.Allocate},
	calls.Deallocate:    {otf2.Deallocate},
}

func otf2Operation(function calls.Facts) otf2.Operation {
	if codes := otf2Operations[function.Collective]; int(function.Counts) < len(codes) {
		return codes[function.Counts]
	}
	return otf2.CreateHandle
}

func collectiveRole(function calls.Facts) otf2.Role {
	kind := function.Collective
	switch {
	case kind == calls.Barrier || kind == calls.Synchronize:
		return otf2.RoleBarrier
	case kind.Root() == calls.RootSends:
		return otf2.RoleOneToAll
	case kind.Root() == calls.RootReceives:
		return otf2.RoleAllToOne
	case kind == calls.Allocate:
		return otf2.RoleAllocate
	case kind == calls.Deallocate:
		return otf2.RoleDeallocate
	case function.Neighborhood || kind == calls.Scan || kind == calls.Exscan || !kind.MovesData():
		return otf2.RoleCollective
	}
	return otf2.RoleAllToAll
}
