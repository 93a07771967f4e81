package export

import (
	"fmt"

	"commlens/profiler/format"
	"commlens/profiler/internal/analysis/trace"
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
	about.peer = origin.Peer
	if origin.Kind <= format.PartProbe && origin.Peer != format.NoRank {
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
