// Package event describes the memory that the C layer shares with the Go
// worker. The build turns its constants into C, and checks c/base/shared.h against
// its layouts.
package event

import (
	"unsafe"

	"commlens/profiler/config"
)

// Op says what a record's fields mean.
type Op uint8

// The operations. Unless noted, Object is the communicator, Peer a rank in it
// or a stand-in from package format, and Detail the tag. With Posted or
// Persistent set, Request names the request.
const (
	Call  Op = iota // only counted and timed
	Head            // the same, where Data follows
	Empty           // a test or probe that found nothing

	Send
	Receive    // Bytes arrived; for a request, no fewer than can
	Collective // Peer is the root; Bytes given, Detail obtained

	// Put has the window as Object, or an OpenSHMEM context with Request the address.
	// Detail is 0, or for a trace the symmetric address of a format.SyncWrite.
	Put
	Get   // the same, with Bytes obtained
	Fetch // the same, with Bytes given and Detail obtained
	Read  // Object is the file
	Write

	// Sync is for the trace alone. Bytes is the format.SyncKind, Detail the value and
	// Request the symmetric address, or 0. Object is the window, the context or the value seen.
	Sync

	Probe       // with Matched, Request is the message
	Start       // Request, whose handle is now Object
	Complete    // Request, with Peer, Detail and Bytes from its status
	Peek        // the same, but the request stays allocated
	Cancelled   // Request ended, and its status says that it was cancelled
	Broken      // Request ended with an error; with Matched, it took the message of its status
	Cancel      // Request
	FreeRequest // Request

	Abandon // Request was given to a wait that never returned

	// Repeats has the times of further calls like the thread's latest, whose Op was Function:
	// Call or Empty. It lasts from that call's exit to the last of theirs. While it is the
	// ring's latest record, its thread may add to it.
	Repeats

	Data   // Peer bytes of payload for this thread's next record
	Frames // the payload is the call path of this thread's next call

	Counters // the payload is the counts of the burst before this thread's next call
	Stall    // the payload is the nanoseconds of that burst that were spent waiting for a CPU
	// Variable is a reading of an MPI_T variable. The payload is its name, class and
	// description, each with a NUL, and then its values as float64.
	Variable

	Uneven // a Collective whose payload is a list of Block

	// NewGroup makes communicator Request from Object, which is 0 if the
	// members share no parent; then Detail tells concurrent creations apart.
	// The payload is int32 triples as in format.Range: Peer of them for the
	// local group, the rest for the remote one.
	NewGroup
	Duplicate // communicator, window or file Request has the groups of Object
	Alias     // the PEs of context Request are those of Object
	Name      // the payload names Object
	Release   // Object is freed
	Open      // the payload names file Object

	// Allocate is Bytes at address Object, 0 if it failed, in place of address
	// Request. Peer is the format.Pool, and Detail the alignment or 0.
	Allocate
	Free     // address Object, of pool Peer
	HeapSize // the symmetric heap has Bytes, or 0 if unknown; the payload is NAME=value of its setting
	Expose   // window Object gains Bytes, attached at Request or else its own
	Withdraw // what was attached to window Object at Request is detached
	Move     // in the log: a Free by realloc
	Stay     // in the log: the thread's realloc failed, so its block is back

	RegionBegin // the payload is the name
	RegionEnd
	Control // Peer is the level of MPI_Pcontrol

	Init       // the payload is the library's version
	Finalizing // the call that is about to begin; not counted
	Finalize
	NewThread // another thread has taken over the ring
	Unload    // a shared library is about to go, or has gone
)

// LastTransfer ends the operations that take no payload and change no site.
const LastTransfer = FreeRequest

// OpNames spells the operations for C, in order.
var OpNames = [Unload + 1]string{
	"CALL", "HEAD", "EMPTY", "SEND", "RECEIVE", "COLLECTIVE",
	"PUT", "GET", "FETCH", "READ", "WRITE", "SYNC",
	"PROBE", "START", "COMPLETE", "PEEK", "CANCELLED", "BROKEN", "CANCEL", "FREE_REQUEST",
	"ABANDON", "REPEATS", "DATA", "FRAMES", "COUNTERS", "STALL", "VARIABLE", "UNEVEN",
	"NEW_GROUP", "DUPLICATE", "ALIAS", "NAME", "RELEASE", "OPEN", "ALLOCATE", "FREE",
	"HEAP_SIZE", "EXPOSE", "WITHDRAW", "MOVE", "STAY",
	"REGION_BEGIN", "REGION_END", "CONTROL", "INIT", "FINALIZING", "FINALIZE", "NEW_THREAD", "UNLOAD",
}

// Flags qualify a record.
type Flags uint8

// The flags.
const (
	Continued  Flags = 1 << iota // no new call: more about the last, or an annotation
	Nested                       // made by a callback, inside another call
	Failed                       // the call returned an error; what the record says is for the trace alone
	Posted                       // the operation goes on as a request
	Persistent                   // it begins only when its request is started
	Matched                      // a matched probe; or its receive, with Object the message
	Declared                     // a receive whose Peer and Bytes need no status
	Unsized                      // the bytes obtained cannot be learned
)

// FlagNames spells the flags for C, in order.
var FlagNames = [8]string{"CONTINUED", "NESTED", "FAILED", "POSTED", "PERSISTENT", "MATCHED", "DECLARED", "UNSIZED"}

// Event is one record. A call is one record, and a Continued one for each
// further thing that it did. Only the fields that Op names are written.
type Event struct {
	Enter, Exit uint64 // clock ticks; Exit < Enter while the call is in flight
	Caller      uint64 // return address
	Object      uint64
	Request     uint64
	Bytes       uint64
	Detail      uint64
	Peer        int32
	Function    uint16
	Op          Op
	Flags       Flags
}

// PayloadBytes is the room in a Data record, from Caller to Detail.
const PayloadBytes = 40

// Payload returns what a Data record carries. A call from a signal's handler can spoil the length.
func (e *Event) Payload() []byte {
	return (*[PayloadBytes]byte)(unsafe.Pointer(&e.Caller))[:min(uint32(e.Peer), PayloadBytes)]
}

// Tag returns Detail as a message tag.
func (e *Event) Tag() int32 { return int32(e.Detail) }

// ActiveSet marks an Object that is no handle but an OpenSHMEM active set: its
// first PE in bits 0-27, its size in bits 28-55 and the logarithm of its stride
// in bits 56-61.
const ActiveSet = 1 << 63

// MaxAwaited is the most requests that a snapshot can show for one wait.
const MaxAwaited = 64

// Ring is one thread's queue of records. That thread writes it, all but Tail.
type Ring struct {
	Head         uint64 // records published; the next is the call in flight
	Records      *Event
	Mask         uint64 // its capacity less one
	AwaitedCount uint64
	Awaited      [MaxAwaited]uint64 // the requests of its latest wait or test
	Next         *Ring              // older rings; the list only grows
	Tail         uint64             // records consumed
	Thread       uint64             // the kernel's id of its latest owner
}

// At returns record number i.
func (r *Ring) At(i uint64) *Event {
	return (*Event)(unsafe.Add(unsafe.Pointer(r.Records), uintptr(i&r.Mask)*unsafe.Sizeof(Event{})))
}

// ChunkRecords is the length of a Chunk.
const ChunkRecords = 2048

// NoFunction is Event.Function, in the log, outside any call.
const NoFunction = 1<<16 - 1

// Chunk is a piece of the log of the runtime's own allocations. Its records are
// Allocate, Free, Move and Stay; RegionBegin and RegionEnd for annotations; and
// Unload, of Bytes from address Object; the last three with a name as payload.
// Detail numbers the thread. Inside a call, Function and Enter are that call's,
// and Request is the address of the thread's Ring.
type Chunk struct {
	Records [ChunkRecords]Event
	Next    *Chunk // valid once a record beyond this chunk is published
}

// Clock is one moment, on the clock of the records and on the system's.
type Clock struct {
	Ticks       uint64
	MonotonicNs uint64
}

// Reason says why the C layer asks for a profile to be saved.
type Reason int32

// The reasons.
const (
	NoSave Reason = iota
	SaveFinalize
	SaveAbort
	SaveSignal
	SaveExit
)

// ReasonNames spells the reasons for C, in order.
var ReasonNames = [SaveExit + 1]string{"NOTHING", "FINALIZE", "ABORT", "SIGNAL", "EXIT"}

// NoteBytes is the room for the C layer's notes.
const NoteBytes = 4096

// Process is the state of the whole rank.
type Process struct {
	Rings *Ring
	// Functions points to a name and a class for each Event.Function, and
	// Environ to the environment up to a nil; all are C strings.
	Functions   **byte
	Environ     **byte
	Directory   *byte // the working directory at load; nil if unknown
	Rank        int32
	WorldSize   int32
	Start       Clock
	StartUnixNs int64

	// The C layer sets these before each step of the worker.
	Now    Clock
	Reason Reason
	Code   int32 // the abort code, exit status or signal
	// Counters has a type and a config for each of CounterCount events.
	CounterCount uint64
	Counters     [2 * PayloadBytes / 8]uint64
	// Tracing is set by the worker as it starts.
	Tracing uint64
	// CallTicks is what the wrappers add to one call.
	CallTicks uint64

	// InitThread is the kernel's id of the thread that called init.
	InitThread int32
	// The worker sets one of these as it starts, unless sampling is off. The C layer
	// then says whether perf_event_open may end the process, or which signal it handles.
	WantsPerf, WantsTimer  int32
	PerfKills, TimerSignal int32
	// EarlyThreads has the ids of those from before init, and then zeros.
	EarlyThreads [255]int32
	Yield        uint64 // the address of sched_yield

	// Log has the Head and Tail of the log of allocations, which begins in
	// LogStart. It is nil unless the runtime's memory is tracked.
	Log      *Ring
	LogStart *Chunk

	// Notes holds lines for the report. One that begins with "!" tells of lost
	// calls.
	NotesLength uint64
	Notes       [NoteBytes]byte

	// Variables is set by the worker as it starts: patterns for MPI_T variables, each
	// with a NUL, and then another.
	Variables [config.VariableBytes]byte
}
