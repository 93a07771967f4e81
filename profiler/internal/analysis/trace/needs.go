package trace

import (
	"commlens/profiler/calls"
	"commlens/profiler/format"
)

// Receives reports whether the part's message must have been sent by the time
// that its call returns: it ends a receive, or is a probe.
func (p *Part) Receives() bool {
	return p.Kind == format.PartProbe || p.Does() == format.PartReceive && p.Ends()
}

// AwaitsReceive reports whether the part's receive must have been posted by the
// time that its call returns: it ends a synchronous send.
func (p *Part) AwaitsReceive() bool {
	if p.Does() != format.PartSend || !p.Ends() || p.Cancelled || p.Call.Failed {
		return false
	}
	return p.Origin().Facts.SendMode == calls.Synchronous
}

// Origin returns the part that began the operation, which may be p itself.
func (p *Part) Origin() *Part {
	if p.Begun != nil {
		return p.Begun
	}
	return p
}

// Need says which members must have entered a collective before one can leave it.
type Need int

// The needs.
const (
	NeedsUnknown Need = iota // none for certain: a scan, a neighbourhood, a broadcast's root
	NeedsRoot
	NeedsAll
)

// Needs returns what this member of a collective depends on for certain.
func (p *Part) Needs() Need {
	origin := p.Origin()
	// Members may start persistent collectives in different orders, so those with one
	// sequence number need not be the same. Only the call itself is certain.
	function := origin.Call.Facts
	switch {
	case origin.Comm == nil || len(origin.Comm.Remote) > 0 || p.Cancelled || p.Call.Failed:
	case origin.Peer >= 0 && origin.Peer != origin.Call.Rank:
		if origin.Obtained > 0 {
			return NeedsRoot
		}
	case function.Collective == calls.Barrier:
		return NeedsAll
	case origin.Obtained > 0 && obtainsFromAll(function):
		return NeedsAll
	}
	return NeedsUnknown
}

// obtainsFromAll reports whether a result of a collective has something of every member.
func obtainsFromAll(function calls.Facts) bool {
	switch function.Collective {
	case calls.Reduce, calls.Allreduce, calls.ReduceScatter:
		return true
	case calls.Gather, calls.Allgather, calls.Alltoall:
		return function.Counts == calls.EqualCounts && !function.Neighborhood
	}
	return false
}
