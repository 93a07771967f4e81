package export

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"commlens/profiler/calls"
	"commlens/profiler/config"
	"commlens/profiler/format"
	"commlens/profiler/internal/analysis/trace"
	"commlens/profiler/internal/output/export/otf2"
)

// ranksAtOnce bounds the writers that are open, each of which costs the library a
// descriptor and up to 4 MiB. A larger run is read once for each such batch.
const ranksAtOnce = 256

// The attributes of events.
const (
	attributePolls = iota
	attributeFileBytes
	attributeUnfinished
	attributeSource
)

var attributeNames = []string{attributePolls: "polls", attributeFileBytes: "file bytes", attributeUnfinished: "unfinished"}

type groupKey struct {
	*group
	paradigm otf2.Paradigm
}

type commKey struct {
	id            uint64
	group, remote uint32
}

type otf2Thread struct {
	*otf2.Location
	// A call's Leave is put off, since the rest of its parts may follow.
	leaving bool
	region  uint32
	leftAt  int64
	file    uint64 // the bytes that it read or wrote
}

type otf2Writer struct {
	*Export
	archive *otf2.Archive
	threads map[int][]*otf2Thread // by rank, for one batch
	groups  *groups

	regions    numbering[otf2.Region]
	sources    numbering[otf2.Source]
	usedGroups numbering[groupKey]
	comms      numbering[commKey]
	windows    numbering[uint32]
	counters   numbering[string]
	leftOut    uint64
}

func (e *Export) otf2(folder string) error {
	archive, err := otf2.Create(folder, len(e.traced))
	if err != nil {
		return err
	}
	w := &otf2Writer{Export: e, archive: archive, groups: e.newGroups()}
	d := &otf2.Definitions{Creator: "commlens " + config.Version, StartUnixNs: e.traces.StartUnixNs,
		Attributes: attributeNames}
	var spans uint64
	for batch := range slices.Chunk(e.traced, ranksAtOnce) {
		w.threads = map[int][]*otf2Thread{}
		count, err := e.timelineOf(batch, w)
		if err != nil {
			return err
		}
		spans += count
		for _, rank := range batch {
			w.thread(rank, 0)
			process := otf2.Process{Name: fmt.Sprint("rank ", rank), Host: e.traces.Ranks[rank].Header.Host}
			for _, t := range w.threads[rank] {
				t.leave()
				t.Close()
				process.Threads = append(process.Threads, t.Location)
			}
			d.Processes = append(d.Processes, process)
		}
	}
	if spans == 0 {
		return e.emptyWindow()
	}
	if w.leftOut > 0 {
		e.note("Transfers and collectives appear only as calls if their peer or root is not in the export, or is unknown: %d in all.", w.leftOut)
	}
	w.define(d)
	return archive.Close(d)
}

// commNames returns the names that the first rank knows. Only a profile has them.
func (w *otf2Writer) commNames() map[uint64]string {
	names := map[uint64]string{}
	if p, err := w.profileOf(w.traced[0]); err == nil {
		for _, comm := range p.Communicators {
			names[comm.ID] = comm.Name
		}
	}
	names[0] = "all ranks"
	return names
}

func (w *otf2Writer) define(d *otf2.Definitions) {
	d.Description = strings.Join(w.Notes, " ")
	d.Regions, d.Sources, d.Windows, d.Counters = w.regions.values, w.sources.values, w.windows.values, w.counters.values
	for _, g := range w.usedGroups.values {
		defined := otf2.Group{Paradigm: g.paradigm}
		for _, rank := range g.members {
			defined.Members = append(defined.Members, uint64(w.groups.numbers[rank]))
		}
		d.Groups = append(d.Groups, defined)
	}
	names := w.commNames()
	for _, c := range w.comms.values {
		d.Comms = append(d.Comms, otf2.Comm{Name: cmp.Or(names[c.id], commLabel(c.id)), Group: c.group, Remote: c.remote})
	}
}

func (w *otf2Writer) failure() error { return w.archive.Err() }

func (w *otf2Writer) thread(rank, thread int) *otf2Thread {
	for number := len(w.threads[rank]); number <= thread; number++ {
		w.threads[rank] = append(w.threads[rank],
			&otf2Thread{Location: w.archive.Location(uint64(number)<<32 | uint64(rank))})
	}
	return w.threads[rank][thread]
}

func (t *otf2Thread) leave() {
	if !t.leaving {
		return
	}
	if t.file > 0 {
		t.AddNumber(attributeFileBytes, t.file)
	}
	t.Leave(t.leftAt, t.region)
	t.leaving, t.file = false, 0
}

func paradigmOf(family calls.Family) otf2.Paradigm {
	if family == calls.OpenSHMEM {
		return otf2.SHMEM
	}
	return otf2.MPI // also for a mark: only MPI's calls have parts enough to go on in one
}

func (w *otf2Writer) region(s *span) uint32 {
	if s.kind == spanRegion {
		return w.regions.ref(otf2.Region{Name: s.name, Role: otf2.RoleCode, Paradigm: otf2.User})
	}
	role := otf2.RoleFunction
	switch s.class {
	case format.ClassPointToPoint:
		role = otf2.RolePointToPoint
	case format.ClassOneSided:
		role = otf2.RoleOneSided
	case format.ClassIO:
		role = otf2.RoleFileIO
	case format.ClassCollective, format.ClassHeap:
		role = collectiveRole(s.facts)
	}
	return w.regions.ref(otf2.Region{Name: s.name, Role: role, Paradigm: paradigmOf(s.facts.Family)})
}

// comm returns a communicator's definition, and the group that peers and roots
// are counted in, which is nil if the communicator cannot be defined.
func (w *otf2Writer) comm(c *format.TraceComm, paradigm otf2.Paradigm) (uint32, *group) {
	if c == nil || c.ID == 0 {
		return 0, nil
	}
	own := w.groups.of(c.Members)
	if len(own.members) == 0 {
		return 0, nil
	}
	if len(c.Remote) == 0 {
		return w.comms.ref(commKey{c.ID, w.usedGroups.ref(groupKey{own, paradigm}), otf2.None}), own
	}
	remote := w.groups.of(c.Remote)
	if len(remote.members) == 0 {
		return 0, nil
	}
	a, b := w.usedGroups.ref(groupKey{own, paradigm}), w.usedGroups.ref(groupKey{remote, paradigm})
	return w.comms.ref(commKey{c.ID, min(a, b), max(a, b)}), remote
}

// envelope describes the message of a send, or of a receive that has ended.
func (w *otf2Writer) envelope(part *trace.Part) (otf2.Envelope, bool) {
	comm, peers := w.comm(part.Origin().Comm, otf2.MPI)
	if peers == nil {
		return otf2.Envelope{}, false
	}
	peer, ok := peers.places[part.Peer]
	return otf2.Envelope{Peer: uint32(peer), Comm: comm, Tag: uint32(part.Tag), Bytes: part.Bytes,
		Request: part.Request}, ok
}

// isPosted reports whether the request of a receive is in the archive.
func (w *otf2Writer) isPosted(receive *trace.Part) bool {
	peer := receive.Peer
	if receive.Message != nil {
		peer = receive.Message.From
	}
	return receive.Request != 0 && receive.Call.Enter >= w.Window.From &&
		(peer == format.AnyRank || w.groups.exported(peer))
}

func (w *otf2Writer) collective(origin *trace.Part) (otf2.Collective, bool) {
	paradigm := paradigmOf(origin.Facts.Family)
	comm, roots := w.comm(origin.Comm, paradigm)
	c := otf2.Collective{
		Operation: otf2Operation(origin.Facts), Comm: comm, Root: otf2.None,
		Sent: origin.Bytes, Received: origin.Obtained, Request: origin.Request,
	}
	if roots == nil {
		return c, false
	}
	if isUnnamed(origin) {
		c.Operation = otf2.Alltoallv
		w.note("Persistent collectives appear as ALLTOALLV, since the trace does not say what they were made as.")
	}
	root, known := roots.places[origin.Peer]
	switch {
	case origin.Facts.Collective.Root() == calls.NoRoot:
	case known:
		c.Root = uint32(root)
	case origin.Peer != format.NoRank || len(origin.Comm.Remote) == 0:
		return c, false
	case origin.Bytes+origin.Obtained > 0:
		c.Root = otf2.RootSelf
	default:
		c.Root = otf2.RootThisGroup
	}
	c.OneSided = paradigm == otf2.SHMEM
	if c.OneSided {
		c.Comm = w.windows.ref(comm)
	}
	return c, true
}

// access puts every one-sided transfer on one window over all ranks, since the
// trace does not say which it used.
func (w *otf2Writer) access(origin *trace.Part) (otf2.Access, bool) {
	peer, ok := w.groups.numbers[origin.Peer]
	if !ok {
		return otf2.Access{}, false
	}
	all := w.usedGroups.ref(groupKey{w.groups.world(), paradigmOf(origin.Facts.Family)})
	x := otf2.Access{
		Window: w.windows.ref(w.comms.ref(commKey{0, all, otf2.None})),
		Peer:   uint32(peer), ID: origin.Request, Blocking: origin.Request == 0,
		Puts: origin.Kind != format.PartGet, Gets: origin.Kind != format.PartPut, Sent: origin.Bytes, Received: origin.Obtained,
	}
	if !x.Puts {
		x.Received = origin.Bytes
	}
	return x, true
}

func (w *otf2Writer) begin(s *span) {
	t := w.thread(s.rank, s.thread)
	if s.kind != spanRest {
		t.leave()
		if s.site != nil {
			file := cmp.Or(s.site.File, s.site.String())
			t.AddSource(attributeSource, w.sources.ref(otf2.Source{File: file, Line: s.site.Line}))
		}
		if s.call != nil && s.call.Polls > 0 {
			t.AddNumber(attributePolls, s.call.Polls)
		}
		if s.kind == spanUnfinished {
			t.AddNumber(attributeUnfinished, 1)
		}
		t.Enter(s.begin, w.region(s))
	}
	for i := range s.entered() {
		if part := &s.call.Parts[i]; !w.beginPart(t, part, s.begin) {
			w.leftOut++
		}
	}
}

// beginPart returns false for what it cannot express.
func (w *otf2Writer) beginPart(t *otf2Thread, part *trace.Part, at int64) (ok bool) {
	switch {
	case sends(part):
		var m otf2.Envelope
		m, ok = w.envelope(part)
		if ok {
			t.Send(at, m)
		}
		return ok
	case part.Kind == format.PartReceive && w.isPosted(part):
		t.PostReceive(at, part.Request)
	case part.Kind == format.PartCollective:
		var c otf2.Collective
		c, ok = w.collective(part)
		if ok && (c.Request != 0 || part.Call.Exit < w.Window.To) {
			t.BeginCollective(at, c)
		}
		return ok
	case isOneSided(part.Kind) && part.Peer != format.NoRank:
		var x otf2.Access
		x, ok = w.access(part)
		if ok {
			t.BeginAccess(at, x)
		}
		return ok
	}
	return true
}

func isOneSided(kind format.PartKind) bool { return kind >= format.PartPut && kind <= format.PartFetch }

func (w *otf2Writer) end(s *span, at int64) {
	t := w.thread(s.rank, s.thread)
	if s.kind != spanRest {
		t.leave()
	}
	for i := range s.left() {
		part := &s.call.Parts[i]
		if kind := part.Does(); kind == format.PartRead || kind == format.PartWrite {
			t.file += bytesSent(part) + bytesReceived(part)
		} else if part.Ends() || part.Kind == format.PartAbandon {
			w.endPart(t, part, at)
		}
	}
	t.leftAt = at
	if s.kind != spanRest {
		t.leaving, t.region = true, w.region(s)
	}
}

// endPart ends what has begun in the window. A message that arrives in it is
// written in any case, if need be as a blocking receive.
func (w *otf2Writer) endPart(t *otf2Thread, part *trace.Part, at int64) {
	origin := part.Origin()
	switch {
	case origin.Kind == format.PartReceive:
		m, ok := w.envelope(part)
		if !w.isPosted(origin) {
			m.Request = 0
		}
		if ok && receives(part) {
			t.Receive(at, m)
			return
		}
		if receives(part) {
			w.leftOut++
		}
		if m.Request != 0 || part.Cancelled && w.isPosted(origin) {
			t.Cancel(at, origin.Request)
		}
	case origin.Call.Enter < w.Window.From:
	case sends(origin) && origin.Request != 0:
		if _, ok := w.envelope(origin); ok {
			t.EndSend(at, origin.Request)
		}
	case origin.Kind == format.PartCollective:
		if c, ok := w.collective(origin); ok {
			t.EndCollective(at, c)
		}
	case isOneSided(origin.Kind):
		if x, ok := w.access(origin); ok {
			t.EndAccess(at, x)
		}
	}
}

func (w *otf2Writer) heap(level heapLevel, at int64) {
	t := w.thread(level.rank, level.thread)
	t.leave()
	t.Count(at, w.counters.ref(poolName(level.pool)), level.bytes)
}
