package export

import (
	"fmt"
	"strings"

	"commlens/profiler/calls"
	"commlens/profiler/format"
	"commlens/profiler/internal/export/otf2"
	"commlens/profiler/internal/trace"
)

// sends reports whether a part begins a message that leaves.
func sends(p *trace.Part) bool {
	cancelled := p.Message == nil && p.Peer >= 0 && p.Comm != nil && p.Comm.ID != 0
	return p.Kind == format.PartSend && p.Peer != format.NoRank && !cancelled
}

// receives reports whether a message has arrived when the part's call returns.
func receives(p *trace.Part) bool {
	return p.Does() == format.PartReceive && p.Ends() && !p.Cancelled && p.Peer != format.NoRank
}

// bytesSent returns the payload that a part starts on its way.
func bytesSent(p *trace.Part) uint64 {
	oneSided := (p.Kind == format.PartPut || p.Kind == format.PartFetch) && p.Peer != format.NoRank
	if sends(p) || oneSided || p.Kind == format.PartCollective || p.Kind == format.PartWrite {
		return p.Bytes
	}
	return 0
}

// bytesReceived returns the payload that has arrived when the part's call returns.
func bytesReceived(p *trace.Part) uint64 {
	switch origin := p.Origin(); {
	case !p.Ends() || p.Cancelled:
	case receives(p) || origin.Kind == format.PartRead:
		return p.Bytes
	case origin.Kind == format.PartCollective || origin.Kind == format.PartFetch && origin.Peer != format.NoRank:
		return origin.Obtained
	case origin.Kind == format.PartGet && origin.Peer != format.NoRank:
		return origin.Bytes
	}
	return 0
}

// payload adds up the bytes of a span that has ended.
func (s *span) payload() (sent, received uint64) {
	for i := range s.entered() {
		sent += bytesSent(&s.call.Parts[i])
	}
	for i := range s.left() {
		received += bytesReceived(&s.call.Parts[i])
	}
	return sent, received
}

// subject is whom a call dealt with. Its peer and tag are negative if it has none.
type subject struct {
	peer, tag  int // a collective's peer is its root
	comm       string
	collective uint64
}

// subject describes a span that has ended, if it took part in just one operation.
func (s *span) subject() subject {
	about := subject{peer: format.NoRank, tag: format.AnyTag}
	var only *trace.Part
	for i := 0; s.call != nil && i < len(s.call.Parts); i++ {
		if part := &s.call.Parts[i]; part.Kind <= format.PartAbandon {
			if only != nil {
				return about
			}
			only = part
		}
	}
	if only == nil || only.Does() > format.PartFetch {
		return about
	}
	origin := only.Origin()
	if about.peer = origin.Peer; origin.Kind <= format.PartProbe && origin.Peer != format.NoRank {
		about.tag = origin.Tag
	}
	if message := only.Message; message != nil && origin.Kind != format.PartSend {
		about.peer, about.tag = message.From, message.Tag
	}
	if origin.Kind <= format.PartCollective && origin.Comm != nil && origin.Comm.ID != 0 {
		about.comm = commLabel(origin.Comm.ID)
	}
	if only.Collective != nil {
		about.collective = only.Collective.ID
	}
	return about
}

// commLabel is text, since 64 bits survive neither a spreadsheet nor a float.
func commLabel(id uint64) string { return fmt.Sprintf("%#x", id) }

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
	if calls.IsMPI(function) {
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
