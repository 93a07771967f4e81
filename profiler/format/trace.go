package format

// TraceSuffix ends the name of every trace, which lies beside its rank's profile.
const TraceSuffix = ".trace.zst"

// TraceVersion is the newest trace version that this build reads, and the one
// that it writes.
const TraceVersion = 2

// TraceHeader says whose trace a file is.
type TraceHeader struct {
	Rank        int    `msgpack:"rank"`
	WorldSize   int    `msgpack:"world_size"`
	Host        string `msgpack:"host"`
	StartUnixNs int64  `msgpack:"start_unix_ns"` // moment 0, on this host's clock
	// LaunchID is that of the rank's profile, or empty.
	LaunchID string `msgpack:"launch_id,omitempty"`
	// Counters names the events of COMMLENS_COUNTERS that this host could count.
	Counters []string `msgpack:"counters,omitempty"`
	// WorkRate is the rounds of package work that the rank's CPU did in a
	// microsecond; 0 if it was not measured.
	WorkRate float64 `msgpack:"work_rate,omitempty"`
}

// The ways in which a trace can stop.
const (
	TraceComplete = "complete" // the rank finalized
	TraceLimit    = "limit"    // it reached COMMLENS_TRACE_LIMIT
	TraceCut      = "cut"      // the rank died or still runs, or the file is damaged
)

// Record is one call in a trace, or a mark that is no call. Records come in the
// order in which they ended, so a call that a callback made precedes the call
// that encloses it. Rarely, a mark carries the last parts of its thread's call,
// when another thread's record or a snapshot came between. Moments are on the rank's own clock.
type Record struct {
	Thread          int // 0 is the first that called the library
	Site            int // index into the definitions' Sites; None for a mark
	EnterNs, ExitNs uint64
	// Polls is 0, or the number of empty polls from one site that this record
	// stands for, from the first's entry to the last's exit. PollNs is the time
	// inside them.
	Polls, PollNs  uint64
	Nested, Failed bool
	Parts          []Part // what it did, in order
	// Syncs says how it synchronised by flags, locks or epochs. Older traces have none.
	Syncs []Sync
	// Counters is empty, or has a value or NoCount for each of the header's. It
	// covers this thread's computation since its previous communication call, or
	// init: local calls are part of that. Communication calls and the mark of
	// finalize have it. A run of polls has that of the time before its first.
	Counters []uint64
	// StalledNs is the part of that computation in which the thread could have run,
	// but had no CPU; 0 if that is unknown.
	StalledNs uint64
}

// MaxCounters is the most counters that a trace has.
const MaxCounters = 5

// NoCount stands for a counter that was not running during a burst.
const NoCount = 1<<64 - 1

// PartKind says what a call did.
type PartKind uint8

// The kinds of part, with the fields that each has. A file stores their numbers,
// so the list only grows at its end.
const (
	// Comm, Peer, Tag and Bytes. With a Request, the message was only begun; a
	// receive's Peer and Tag are then the pattern, and its Bytes 0. The start of
	// a persistent request is such a part too. MPI_PROC_NULL is NoRank.
	PartSend PartKind = iota
	PartReceive
	// A probe that found a message: Comm, Peer, Tag and Bytes. With Matched it
	// took the message out of matching, and has a Request, which the Matched
	// receive that consumes it gives as its Message.
	PartProbe
	// Comm, Peer (the root, or NoRank), Bytes given, Obtained, and Sequence,
	// which with Comm.ID names the same collective on every member; perhaps a
	// Request. Making a communicator, a window or a file is one on the parent.
	PartCollective
	// Peer and Bytes, and for a fetching atomic also Obtained; perhaps a Request.
	PartPut
	PartGet
	PartFetch
	// Bytes; perhaps a Request.
	PartRead
	PartWrite
	// Request ended. For a receive, Peer, Tag and Bytes are those of the message.
	// With Cancelled, it was cancelled or failed, and moved nothing.
	PartComplete
	// Request was freed while active: its end is not in the trace.
	PartAbandon
	// Comm was made or freed.
	PartNewComm
	PartFreeComm
	// Bytes of Pool were allocated or freed, leaving Obtained bytes live.
	PartAllocate
	PartFree
	// Marks: Region, an index into the definitions' Regions.
	PartRegionBegin
	PartRegionEnd
	// MPI_Pcontrol: Tag is the level. The trace goes on through a pause.
	PartControl
	// The end of an init, and a mark at the start of a finalize.
	PartInit
	PartFinalize
)

// Pool is a kind of memory.
type Pool uint8

// The pools.
const (
	PoolSymmetric Pool = iota
	PoolMPI            // MPI_Alloc_mem and windows
	PoolRuntime        // the library's own
)

// Part is one thing that a call did.
type Part struct {
	Kind               PartKind
	Matched, Cancelled bool
	// Persistent is set for the start of a persistent request, if the trace says
	// which function made it: MadeBy, an index into the definitions' Functions.
	Persistent      bool
	MadeBy          int32
	Pool            Pool
	Comm            *TraceComm
	Peer            int // a world rank, or a stand-in for one
	Tag             int
	Bytes, Obtained uint64
	// Request numbers the rank's requests from 1, and anew at each start of a
	// persistent one. It is 0 for an operation that ended within its call.
	Request  uint64
	Message  uint64
	Sequence uint64
	Region   int
	// Address is for a writer: unless it is 0, a put to a rank also stands for a SyncWrite of its
	// bytes to this symmetric address. A reader is given that Sync instead.
	Address uint64
	// Blocks is set for a v, w or neighbourhood collective, unless the trace is the
	// first release's. It is never reused.
	Blocks *Blocks
}

// TraceComm is a communicator, team or active set as one rank knows it.
type TraceComm struct {
	ID      uint64  // the same on every member; 0 if unknown
	Members []Range // world ranks, in its own order
	Remote  []Range // of an intercommunicator

	// What the writer or the reader keeps.
	writer   *TraceWriter
	slot     int
	sequence uint64 // of the next collective written
	read     uint64 // of the next collective read
}
