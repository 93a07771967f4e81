package trace

import (
	"strings"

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
	name := p.Origin().Call.Function.Name
	return strings.HasPrefix(name, "MPI_Ssend") || strings.HasPrefix(name, "MPI_Issend")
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
	name := origin.Call.Function.Name
	has := func(word string) bool { return strings.Contains(name, word) } // words lack their first letter, whose case varies
	switch {
	case origin.Comm == nil || len(origin.Comm.Remote) > 0 || p.Cancelled || p.Call.Failed:
	case origin.Peer >= 0 && origin.Peer != origin.Call.Rank:
		if origin.Obtained > 0 {
			return NeedsRoot
		}
	case has("arrier") || strings.HasPrefix(name, "shmem") && has("_sync"):
		return NeedsAll
	case origin.Obtained == 0 || has("eighbor") || strings.HasSuffix(name, "v") || strings.HasSuffix(name, "w") || has("can"):
	case has("educe") || has("ather") || has("lltoall") || has("_to_all") || has("fcollect"):
		return NeedsAll
	}
	return NeedsUnknown
}
