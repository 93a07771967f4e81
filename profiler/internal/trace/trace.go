// Package trace reads the traces of a run as one stream of events on a common
// clock, with messages and collectives matched across ranks.
//
// Memory depends on the number of ranks and of operations in flight. The files
// are read several times instead.
package trace

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"commlens/profiler/format"
	"commlens/profiler/internal/run"
)

// Traces is the readable traces of one run. All moments are nanoseconds on the
// common clock, whose 0 is when the first rank started.
type Traces struct {
	// Ranks is indexed by world rank, and is nil where a trace is missing.
	Ranks []*Rank
	// StartUnixNs is moment 0, by the clock of one of the hosts.
	StartUnixNs int64
	Coverage    Coverage
	Alignment   Alignment
}

// Rank is the trace of one rank.
type Rank struct {
	Header format.TraceHeader
	// Definitions holds all its functions, sites, modules and regions, for
	// symbol.Resolver.Site among others.
	Definitions *format.Profile
	End         string // format.TraceComplete, TraceLimit or TraceCut
	Threads     int
	Calls       uint64 // every poll counted, and no mark
	Clock       Clock

	source format.Source
	survey
}

// Reopen reads the rank's records from the start, on its own clock and with
// nothing matched. A running job may have appended some since Open.
func (r *Rank) Reopen() (*format.TraceReader, error) { return r.source.OpenTrace() }

// Span returns Begin and Finish on the rank's own clock.
func (r *Rank) Span() (begin, finish uint64) { return r.begin, r.finish }

// Records counts its records, of which a run of empty polls is one.
func (r *Rank) Records() uint64 { return r.records }

// Begin is the moment that the rank's init ended.
func (r *Rank) Begin() int64 { return r.Clock.At(r.begin) }

// Finish is the moment that its finalize began, or that its trace stops.
func (r *Rank) Finish() int64 { return r.Clock.At(r.finish) }

// Coverage says which ranks' traces are not whole.
type Coverage struct {
	Dir       string `json:"run"`
	WorldSize int    `json:"world_size"`
	Missing   []int  `json:"missing_ranks"` // no readable trace
	Cut       []int  `json:"cut_ranks"`     // died, still running, or damaged
	AtLimit   []int  `json:"limit_ranks"`   // reached COMMLENS_TRACE_LIMIT
	// BadFiles lists the traces that exist but are unreadable or damaged.
	BadFiles []run.BadFile `json:"bad_files"`
}

// Notes returns a sentence for each way in which the traces are not whole.
func (c Coverage) Notes() []string {
	var notes []string
	for _, kind := range []struct {
		ranks []int
		text  string
	}{
		{c.Missing, "There is no readable trace of %s."},
		{c.Cut, "The trace of %s is cut short: the job died or still runs, or the file is damaged."},
		{c.AtLimit, "The trace of %s stopped at its size limit; COMMLENS_TRACE_LIMIT raises it."},
	} {
		if len(kind.ranks) > 0 {
			notes = append(notes, fmt.Sprintf(kind.text, run.NameRanks(kind.ranks)))
		}
	}
	return notes
}

// ErrNoTrace is the cause of Open's error for a run that was not traced.
var ErrNoTrace = errors.New("has no trace")

// Open reads a run's traces and aligns their clocks. It fails only if none is
// readable. What a running job appends afterwards is ignored.
func Open(r *run.Run) (*Traces, error) {
	t, err := OpenUnaligned(r)
	if err != nil {
		return nil, err
	}
	return t, t.align()
}

// OpenUnaligned is Open for an analysis that reads each rank alone, with Reopen.
func OpenUnaligned(r *run.Run) (*Traces, error) {
	t := &Traces{
		Ranks:    make([]*Rank, r.WorldSize),
		Coverage: Coverage{Dir: r.Dir, WorldSize: r.WorldSize, Missing: []int{}, Cut: []int{}, AtLimit: []int{}, BadFiles: []run.BadFile{}},
	}
	c := &t.Coverage
	traced := r.TracedRanks()
	bar := r.StartProgress("reading traces", int64(len(traced)))
	defer bar.Stop()
	for read := range run.ReadAhead(traced, func(number int) (*Rank, error) {
		return surveyRank(r.File(number, format.TraceSuffix), number, r.WorldSize)
	}) {
		bar.Add(1)
		if t.Ranks[read.Key] = read.Value; read.Err != nil && !errors.Is(read.Err, fs.ErrNotExist) {
			path := r.File(read.Key, format.TraceSuffix).Path
			c.BadFiles = append(c.BadFiles, run.BadFile{Rank: read.Key, Path: path, Reason: format.Cause(read.Err).Error()})
		}
	}
	for number, rank := range t.Ranks {
		switch {
		case rank == nil:
			c.Missing = append(c.Missing, number)
		case rank.End == format.TraceLimit:
			c.AtLimit = append(c.AtLimit, number)
		case rank.End != format.TraceComplete:
			c.Cut = append(c.Cut, number)
		}
	}
	switch {
	case len(c.Missing) < r.WorldSize:
		return t, nil
	case len(c.BadFiles) > 0:
		return nil, fmt.Errorf("no trace in %s can be read; %s: %s", r.Dir, c.BadFiles[0].Path, c.BadFiles[0].Reason)
	}
	return nil, fmt.Errorf("%s %w; record one with `commlens run --trace -- mpirun ...`, or with COMMLENS_TRACE=1 in the ranks' environment",
		r.Dir, ErrNoTrace)
}

// Present returns the ranks that have a trace, in order.
func (t *Traces) Present() []*Rank {
	return slices.DeleteFunc(slices.Clone(t.Ranks), func(r *Rank) bool { return r == nil })
}

// Call is one record of a rank: a call, a run of empty polls, or a mark. It is
// never reused, so a consumer may keep it.
type Call struct {
	Rank, Thread int
	Site         int             // index into the rank's Definitions.Sites; format.None for a mark
	Function     format.Function // zero for a mark
	// Enter and Exit are on the common clock. Exit is final only at the call's
	// exit event: see Alignment.Residual.
	Enter, Exit int64
	// Polls is 0, or the number of empty polls that it stands for, of which
	// PollNs were spent inside.
	Polls, PollNs  uint64
	Nested, Failed bool
	Parts          []Part

	index uint64 // of its record
}

// Part is one thing that a call did, linked to the other ranks' share in it.
//
// The links of a part that begins something are set by the call's entry event.
// Those of a completion, an abandonment and a plain probe are set by its exit
// event.
type Part struct {
	format.Part
	// Message is set for a send, receive or probe and for its completion, unless
	// it was cancelled or has no traced peer (MPI_PROC_NULL, another world, an
	// unknown communicator, a wildcard that never completed). It hides
	// format.Part's field of that name.
	Message *Message
	// Collective is set for a collective and its completion, unless the
	// communicator is unknown.
	Collective *Collective
	// Begun is, for a completion or abandonment, the part that began the request.
	Begun *Part
	Call  *Call
}

// Does returns the kind of operation that the part belongs to: its own kind, or
// that of the part that it completes.
func (p *Part) Does() format.PartKind {
	if p.Begun != nil {
		return p.Begun.Kind
	}
	return p.Kind
}

// Ends reports whether the rank's share in the operation is over when the call
// returns: the part is a completion, or has no request.
func (p *Part) Ends() bool { return p.Kind == format.PartComplete || p.Request == 0 }

// Message is one point-to-point message. Both sides get the same pointer.
type Message struct {
	// ID numbers messages from 1, the same in every stream of the same traces.
	ID       uint64
	Comm     uint64 // the communicator's id
	From, To int
	Tag      int
	// Send and Receive are the parts that posted it; each is nil until its call
	// has been entered, and for ever if it is in no trace. A matched probe stands
	// as Receive until its receive is entered.
	Send, Receive *Part
	// Done is set by the last event that refers to the message.
	Done bool

	open     int // sides that have yet to end
	received bool
	next     *Message  // in its channel
	held     *rankFeed // waits for the other side
}

// Collective is one collective operation. All members get the same pointer.
type Collective struct {
	// ID numbers collectives from 1, the same in every stream of the same traces.
	ID uint64
	// Expected counts the members whose traces had not stopped when the first
	// entered it, and Entered those that have so far.
	Expected, Entered int
	// Latest is the last of those entries.
	Latest int64
	// Root is the root's part, once the root has entered a rooted one.
	Root *Part
	// Done is set by the last event that refers to the collective.
	Done bool

	ended int
	held  []*rankFeed // wait for members to enter
}

// Event is the entry to a call or the exit from it. A mark has both too.
type Event struct {
	*Call
	IsExit bool
}

// Time returns the event's moment.
func (e Event) Time() int64 {
	if e.IsExit {
		return e.Exit
	}
	return e.Enter
}

// Matching counts the outcomes of one stream.
type Matching struct {
	Messages    uint64 `json:"messages"`    // with both sides
	Collectives uint64 `json:"collectives"` // entered by every traced member
	// Unmatched counts sends that nobody received, receives that nobody sent and
	// collectives that a member never entered, though the partners' traces are whole.
	Unmatched uint64 `json:"unmatched"`
	// Untraced counts those whose partner's trace is missing or had stopped, or
	// whose partner is in another world or unknown.
	Untraced uint64 `json:"untraced"`
}
