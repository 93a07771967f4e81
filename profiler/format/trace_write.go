package format

import (
	"encoding/binary"
)

const (
	traceFormat = "commlens-trace"
	// TraceUnitNs is the resolution of a trace's times.
	TraceUnitNs = 50
	// blockBytes is the size at which a block is full, before compression.
	blockBytes = 64 << 10
	// lengthMagic begins a frame that zstd skips. It holds the next frame's size.
	lengthMagic = 0x184d2a50
	lengthBytes = 12
)

// traceBlock is one frame of a trace: new definitions, then records in columns of
// varints. What varies at random has its own, which makes zstd quicker on the rest.
// docs/reference/trace-format.md specifies them.
type traceBlock struct {
	Header     *TraceHeader  `msgpack:"header,omitempty"` // in the first
	Functions  []Function    `msgpack:"functions,omitempty"`
	Modules    []Module      `msgpack:"modules,omitempty"`
	Regions    []Region      `msgpack:"regions,omitempty"`
	Sites      []traceSite   `msgpack:"sites,omitempty"`
	Entries    []byte        `msgpack:"entries"`
	Times      []byte        `msgpack:"times"`
	Values     []byte        `msgpack:"values,omitempty"`     // version 1 has them among the entries
	Addresses  []byte        `msgpack:"addresses,omitempty"`  // a column: one for each part with flagAddress
	Stalls     []uint64      `msgpack:"stalls,omitempty"`     // pairs of a moment and a length
	Persistent []byte        `msgpack:"persistent,omitempty"` // a column: pairs of a request and a function
	Syncs      []byte        `msgpack:"syncs,omitempty"`      // a column: six numbers for each
	Samples    []TraceSample `msgpack:"samples,omitempty"`
	Blocks     []byte        `msgpack:"blocks,omitempty"` // a column: collectives' bytes for each peer
	End        string        `msgpack:"end,omitempty"`
}

type traceSite struct {
	Function int     `msgpack:"function"`
	Stack    []Frame `msgpack:"stack"`
	Region   int     `msgpack:"region"`
}

// An entry's first number is twice a site plus one, for a call; or else twice
// one of these or a PartKind, with the flags below.
const (
	entryCounters = iota + 26
	entryComm
	entryMark
	entryPolls
	entryFlags
	entryThread

	kindMask      = 31
	flagRequest   = 32
	flagMatched   = 64
	flagCancelled = 128
	flagNoTag     = 256
	flagNoBytes   = 512
	flagAddress   = 1024

	callNested = 1
	callFailed = 2
)

// peerBias makes the stand-ins for a rank positive.
const peerBias = -OutsideRank

// TraceWriter encodes one rank's trace, a block at a time. Add takes whole
// records; the methods that it is made of spare the recorder from building them.
// Their times are in units of TraceUnitNs.
type TraceWriter struct {
	entries, times    []byte
	values, addresses []byte
	stalls            []uint64
	persistent        []byte
	syncs             syncWriter
	samples           []TraceSample
	sampleBytes       int    // about what they take before compression
	lastStarted       uint64 // the block's latest request in persistent
	blocks            struct {
		column []byte
		offset int // in entries, of the end of the latest part that has blocks
	}
	lastExit    uint64
	lastAddress uint64
	lastRequest uint64
	thread      int
	// FullAt is the size of a full block. It may be lowered.
	FullAt int

	freeSlots []int
	slots     int
	header    *TraceHeader
	defined   *Profile
	written   struct{ functions, modules, regions, sites int }
	sealer    sealer
}

// NewTraceWriter begins a trace.
func NewTraceWriter(header TraceHeader) *TraceWriter {
	return &TraceWriter{header: &header, FullAt: blockBytes, defined: &Profile{}}
}

// Define gives the functions, modules, regions and sites so far. Each list must
// begin with what it held before.
func (w *TraceWriter) Define(definitions *Profile) { w.defined = definitions }

// Add appends a record.
func (w *TraceWriter) Add(r *Record) {
	w.Thread(r.Thread)
	w.Counters(r.Counters)
	if r.StalledNs > 0 {
		w.Stall(r.EnterNs/TraceUnitNs, r.StalledNs/TraceUnitNs)
	}
	if r.Site == None {
		w.Mark(r.ExitNs / TraceUnitNs)
	} else {
		w.Qualify(r.Nested, r.Failed)
		if r.Polls > 0 {
			w.Polls(r.Polls, r.PollNs/TraceUnitNs)
		}
		w.Call(r.Site, r.EnterNs/TraceUnitNs, r.ExitNs/TraceUnitNs)
	}
	for i := range r.Parts {
		p := &r.Parts[i]
		w.Part(p)
		if p.Persistent {
			w.MadeBy(p.Request, int(p.MadeBy))
		}
		if p.Blocks != nil {
			w.Blocks(p.Blocks)
		}
	}
	for i := range r.Syncs {
		w.Sync(&r.Syncs[i])
	}
}

func put(column []byte, value uint64) []byte { return binary.AppendUvarint(column, value) }

func zigzag(difference uint64) uint64 { return difference<<1 ^ uint64(int64(difference)>>63) }

// Stall gives a length of stall to the first record that ends at a moment or later.
func (w *TraceWriter) Stall(moment, length uint64) { w.stalls = append(w.stalls, moment, length) }

// MadeBy says which function made the persistent request that the latest part started.
func (w *TraceWriter) MadeBy(request uint64, function int) {
	w.persistent = put(put(w.persistent, request-w.lastStarted), uint64(function))
	w.lastStarted = request
}

// Thread says whose records follow.
func (w *TraceWriter) Thread(thread int) {
	if thread != w.thread {
		w.thread, w.entries = thread, put(put(w.entries, 2*entryThread), uint64(thread))
	}
}

// Qualify describes the next call.
func (w *TraceWriter) Qualify(nested, failed bool) {
	flags := uint64(0)
	if nested {
		flags |= callNested
	}
	if failed {
		flags |= callFailed
	}
	if flags != 0 {
		w.entries = put(put(w.entries, 2*entryFlags), flags)
	}
}

// Counters gives the next record its counters.
func (w *TraceWriter) Counters(values []uint64) {
	if len(values) > 0 {
		w.entries = put(w.entries, 2*entryCounters)
		for _, value := range values {
			w.times = put(w.times, value+1)
		}
	}
}

// Polls makes the next call a run of empty polls.
func (w *TraceWriter) Polls(count, inside uint64) {
	w.entries, w.times = put(put(w.entries, 2*entryPolls), count), put(w.times, inside)
}

// Call begins the record of a call.
func (w *TraceWriter) Call(site int, enter, exit uint64) {
	w.Steps([]Step{{Site: site, Enter: enter, Exit: exit}}, TraceClock{scale: unitScale})
}

// Mark begins a record that is no call.
func (w *TraceWriter) Mark(moment uint64) {
	w.entries, w.times = put(w.entries, 2*entryMark), put(w.times, zigzag(moment-w.lastExit))
	w.lastExit = moment
}

// Full reports whether it is time for Block, before the next record.
func (w *TraceWriter) Full() bool {
	return len(w.entries)+len(w.times)+len(w.values)+len(w.addresses)+
		len(w.persistent)+len(w.blocks.column)+len(w.syncs.column)+w.sampleBytes >= w.FullAt
}

// Block returns the next bytes of the file. If the trace may stop here, end says
// how; otherwise it is empty.
func (w *TraceWriter) Block(end string) ([]byte, error) { return w.AppendBlock(nil, end) }

// AppendBlock is Block for a caller that reuses a buffer.
func (w *TraceWriter) AppendBlock(buffer []byte, end string) ([]byte, error) {
	d, written := w.defined, &w.written
	block := traceBlock{
		Header: w.header, Entries: w.entries, Times: w.times, Stalls: w.stalls, Persistent: w.persistent, End: end,
		Functions: d.Functions[written.functions:], Modules: d.Modules[written.modules:], Regions: d.Regions[written.regions:],
	}
	block.Values, w.values = w.values, w.values[:0]
	block.Addresses, w.addresses = w.addresses, w.addresses[:0]
	block.Syncs, w.syncs = w.syncs.column, syncWriter{column: w.syncs.column[:0]}
	block.Samples, w.samples, w.sampleBytes = w.samples, w.samples[:0], 0
	block.Blocks, w.blocks.column, w.blocks.offset = w.blocks.column, w.blocks.column[:0], 0
	for _, site := range d.Sites[written.sites:] {
		block.Sites = append(block.Sites, traceSite{site.Function, site.Stack, site.Region})
	}
	written.functions, written.modules, written.regions, written.sites = len(d.Functions), len(d.Modules), len(d.Regions), len(d.Sites)
	w.header, w.entries, w.times, w.stalls = nil, w.entries[:0], w.times[:0], nil
	w.persistent, w.lastStarted = w.persistent[:0], 0

	frame, err := w.sealer.seal(traceFormat, TraceVersion, "block", &block)
	if err != nil {
		return nil, err
	}
	length := binary.LittleEndian.AppendUint32(buffer, lengthMagic)
	length = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(length, 4), uint32(len(frame)))
	return append(length, frame...), nil
}
