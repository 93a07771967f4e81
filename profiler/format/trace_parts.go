package format

// The fields that a kind of part has in a file.
const (
	hasComm = 1 << iota
	hasPeer
	hasTag
	hasBytes
	hasObtained
	hasSequence
	hasPool
	hasRegion
	// A part's flags add these.
	hasRequest
	hasAddress
	hasCode // any part
)

var partFields = [kindMask + 1]uint16{
	PartSend:        hasComm | hasPeer | hasTag | hasBytes,
	PartReceive:     hasComm | hasPeer | hasTag | hasBytes,
	PartProbe:       hasComm | hasPeer | hasTag | hasBytes,
	PartCollective:  hasComm | hasPeer | hasBytes | hasObtained | hasSequence,
	PartPut:         hasPeer | hasBytes,
	PartGet:         hasPeer | hasBytes,
	PartFetch:       hasPeer | hasBytes | hasObtained,
	PartRead:        hasBytes,
	PartWrite:       hasBytes,
	PartComplete:    hasPeer | hasTag | hasBytes,
	PartNewComm:     hasComm,
	PartFreeComm:    hasComm,
	PartAllocate:    hasBytes | hasObtained | hasPool,
	PartFree:        hasBytes | hasObtained | hasPool,
	PartRegionBegin: hasRegion,
	PartRegionEnd:   hasRegion,
	PartControl:     hasTag,
}

// PartHead is what a part shares with those of other calls from its site.
type PartHead struct {
	comm   *TraceComm
	code   uint16
	fields uint16 // those that are written
	Peer   int32
}

// Head returns the head of a part, which holds until its communicator is freed. A
// TraceComm serves one writer at a time.
func (w *TraceWriter) Head(p *Part) PartHead {
	fields, code := partFields[p.Kind&kindMask], uint16(p.Kind)
	if fields&hasComm != 0 && p.Comm.writer != w {
		w.defineComm(p.Comm)
	}
	if p.Request != 0 {
		fields, code = fields|hasRequest, code|flagRequest
	}
	if p.Matched {
		code |= flagMatched
	}
	if p.Cancelled {
		code |= flagCancelled
	}
	switch {
	case p.Kind == PartReceive && p.Request != 0 && p.Bytes == 0:
		code |= flagNoBytes
	case p.Kind == PartComplete && p.Peer == NoRank && p.Tag == 0 && p.Bytes == 0:
		code |= flagNoTag | flagNoBytes
	case p.Kind == PartPut && p.Peer >= 0:
		fields, code = fields|hasAddress, code|flagAddress
	}
	return PartHead{p.Comm, code, (fields | hasCode) &^ leftOut(code), int32(p.Peer)}
}

// leftOut returns the fields that a part's flags say are 0.
func leftOut(code uint16) uint16 { return code / (flagNoTag / hasTag) & (hasTag | hasBytes) }

// Part adds to the latest record.
func (w *TraceWriter) Part(p *Part) {
	steps := [1]Step{{Site: None, PartHead: w.Head(p), Request: p.Request, Sequence: p.Sequence, Bytes: p.Bytes, Detail: p.Obtained}}
	fields := steps[0].fields
	if fields&hasTag != 0 {
		steps[0].Detail = uint64(p.Tag)
	} else if fields&hasAddress != 0 {
		steps[0].Detail = p.Address
	}
	w.Steps(steps[:], TraceClock{})
	w.endPart(p, fields)
}

func (w *TraceWriter) endPart(p *Part, fields uint16) {
	switch {
	case fields&hasPool != 0:
		w.entries = put(w.entries, uint64(p.Pool))
	case fields&hasRegion != 0:
		w.entries = put(w.entries, uint64(p.Region))
	case p.Matched && p.Kind == PartReceive:
		w.entries = put(w.entries, zigzag(w.lastRequest-p.Message))
	case p.Kind == PartFreeComm:
		p.Comm.writer, w.freeSlots = nil, append(w.freeSlots, p.Comm.slot)
	}
}

// defineComm gives a communicator a slot. Those of freed ones are used again, so
// that a reader's memory does not grow with the trace.
func (w *TraceWriter) defineComm(c *TraceComm) {
	c.writer, c.slot, c.sequence = w, w.slots, 0
	if last := len(w.freeSlots) - 1; last >= 0 {
		c.slot, w.freeSlots = w.freeSlots[last], w.freeSlots[:last]
	} else {
		w.slots++
	}
	out := put(put(put(w.entries, 2*entryComm), uint64(c.slot)), c.ID)
	for _, ranges := range [][]Range{c.Members, c.Remote} {
		out = put(out, uint64(len(ranges)))
		for _, r := range ranges {
			out = put(put(put(out, uint64(r.First+peerBias)), zigzag(uint64(r.Stride))), uint64(r.Count))
		}
	}
	w.entries = out
}
