package export

import (
	"fmt"
	"io"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"commlens/profiler/format"
	"commlens/profiler/internal/analysis/trace"
	"commlens/profiler/symbol"
)

// Field numbers of Perfetto's trace.proto, each named for its message.
const (
	tracePacket = 1

	packetTimestamp, packetSequence, packetEvent = 8, 10, 11
	packetInterned, packetFlags, packetTrack     = 12, 13, 60

	trackUUID, trackName, trackProcess, trackThread = 1, 2, 3, 4
	trackParent, trackCounter                       = 5, 8
	processID, processName                          = 1, 6
	threadProcess, threadID, threadName             = 1, 2, 5
	counterUnit                                     = 3

	eventCategory, eventAnnotation, eventType, eventName = 3, 4, 9, 10
	eventTrack, eventCounter, eventSource                = 11, 30, 34
	eventFlow, eventFlowEnd                              = 47, 48

	annotationName, annotationBool, annotationNumber, annotationText = 1, 2, 3, 6

	internedCategory, internedName, internedAnnotation, internedSource = 1, 2, 3, 4
	entryID, entryName                                                 = 1, 2
	sourceFile, sourceFunction, sourceLine                             = 2, 3, 4
)

// Values of its enumerations.
const (
	sliceBegin, sliceEnd, instant, counter = 1, 2, 3, 4
	stateCleared, needsState               = 1, 2
	unitBytes                              = 3
)

// firstPID is rank 0's process id. Real ones repeat across hosts, and 0 is taken.
const firstPID = 1_000_000

// message is an encoded protobuf message.
type message []byte

func (m message) number(field protowire.Number, value uint64) message {
	return protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), value)
}

func (m message) fixed(field protowire.Number, value uint64) message {
	return protowire.AppendFixed64(protowire.AppendTag(m, field, protowire.Fixed64Type), value)
}

func (m message) text(field protowire.Number, value string) message {
	return protowire.AppendString(protowire.AppendTag(m, field, protowire.BytesType), validText(value))
}

func (m message) nested(field protowire.Number, value message) message {
	return protowire.AppendBytes(protowire.AppendTag(m, field, protowire.BytesType), value)
}

// validText makes a name, which can hold any bytes, UTF-8.
func validText(name string) string { return strings.ToValidUTF8(name, "\uFFFD") }

// trackKey names a track. One that is neither a thread's nor a counter, such as
// one for phases, is a name under its rank.
type trackKey struct {
	rank, thread int // format.None if it belongs to none
	name         string
	counts       bool
}

// perfettoWriter writes one sequence of packets. Names go by number, and the
// packet that first uses one defines it.
type perfettoWriter struct {
	*Export
	out     io.Writer
	err     error
	tracks  numbering[trackKey]
	names   [internedAnnotation + 1]numbering[string]
	sources numbering[*symbol.Site]

	event, interned, packet, framed message
}

func (e *Export) perfetto(out io.Writer) error {
	w := &perfettoWriter{Export: e, out: out}
	w.write(message{}.number(packetFlags, stateCleared))
	for _, rank := range e.traced {
		w.threadTrack(rank, 0)
	}
	for _, note := range e.Notes {
		w.start(instant, w.track(trackKey{format.None, format.None, "commlens notes", false}))
		w.name("note", note)
		w.finish(max(e.Window.From, 0))
	}
	if err := e.timeline(w); err != nil || e.NoPhases {
		return err
	}
	return w.phases()
}

func (w *perfettoWriter) failure() error { return w.err }

func (w *perfettoWriter) write(packet message) {
	w.framed = w.framed[:0].nested(tracePacket, packet.number(packetSequence, 1))
	if w.err == nil {
		_, w.err = w.out.Write(w.framed)
	}
}

func (w *perfettoWriter) threadTrack(rank, thread int) uint64 {
	return w.track(trackKey{rank: rank, thread: thread})
}

// track returns a track's id, and describes the track when it is new.
func (w *perfettoWriter) track(key trackKey) uint64 {
	number, isNew := w.tracks.of(key)
	id := uint64(number + 1)
	if !isNew {
		return id
	}
	track, pid := message{}.number(trackUUID, id), uint64(firstPID+key.rank)
	switch process := (trackKey{rank: key.rank, thread: format.None}); {
	case key.rank == format.None:
		track = track.text(trackName, key.name)
	case key == process:
		name := fmt.Sprintf("rank %d on %s", key.rank, w.traces.Ranks[key.rank].Header.Host)
		track = track.nested(trackProcess, message{}.number(processID, pid).text(processName, name))
	case key.name == "":
		tid := pid
		if key.thread > 0 {
			tid = uint64(firstPID+w.run.WorldSize) + id
		}
		thread := message{}.number(threadProcess, pid).number(threadID, tid).text(threadName,
			fmt.Sprint("thread ", key.thread))
		track = track.number(trackParent, w.track(process)).nested(trackThread, thread)
	default:
		track = track.number(trackParent, w.track(process)).text(trackName, key.name)
		if key.counts {
			track = track.nested(trackCounter, message{}.number(counterUnit, unitBytes))
		}
	}
	w.write(message{}.nested(packetTrack, track))
	return id
}

func (w *perfettoWriter) intern(table protowire.Number, name string) uint64 {
	number, isNew := w.names[table].of(name)
	if isNew {
		w.interned = w.interned.nested(table, message{}.number(entryID, uint64(number+1)).text(entryName, name))
	}
	return uint64(number + 1)
}

// start begins an event, which finish writes.
func (w *perfettoWriter) start(kind, track uint64) {
	w.event = w.event[:0].number(eventType, kind).number(eventTrack, track)
}

func (w *perfettoWriter) name(category, name string) {
	w.event = w.event.number(eventCategory, w.intern(internedCategory, category)).number(eventName,
		w.intern(internedName, name))
}

func (w *perfettoWriter) annotate(name string, field protowire.Number, value uint64) {
	var buffer [32]byte
	w.event = w.event.nested(eventAnnotation,
		message(buffer[:0]).number(annotationName, w.intern(internedAnnotation, name)).number(field, value))
}

func (w *perfettoWriter) finish(at int64) {
	w.packet = w.packet[:0].number(packetTimestamp, uint64(at)).number(packetFlags, needsState).nested(packetEvent, w.event)
	if len(w.interned) > 0 {
		w.packet, w.interned = w.packet.nested(packetInterned, w.interned), w.interned[:0]
	}
	w.write(w.packet)
}

func (w *perfettoWriter) begin(s *span) {
	track := w.threadTrack(s.rank, s.thread)
	if s.kind != spanRest {
		w.start(sliceBegin, track)
		if s.kind == spanRegion {
			w.name("region", s.name)
		} else {
			w.name(string(s.class), s.name)
			w.source(s.site)
		}
		w.finish(s.begin)
	}
	for i := range s.entered() {
		if part := &s.call.Parts[i]; sends(part) {
			w.arrowEnd(track, "send", part, s.begin)
		}
	}
}

func (w *perfettoWriter) source(site *symbol.Site) {
	number, isNew := w.sources.of(site)
	if isNew {
		file := site.File
		if file == "" {
			file = symbol.Location{Module: site.Module, Address: site.Address}.String()
		}
		w.interned = w.interned.nested(internedSource, message{}.number(entryID, uint64(number+1)).
			text(sourceFile, file).text(sourceFunction, site.Function).number(sourceLine, uint64(site.Line)))
	}
	w.event = w.event.number(eventSource, uint64(number+1))
}

func (w *perfettoWriter) end(s *span, at int64) {
	track := w.threadTrack(s.rank, s.thread)
	for i := range s.left() {
		if part := &s.call.Parts[i]; receives(part) {
			w.arrowEnd(track, "receive", part, at)
		}
	}
	if s.kind == spanRest {
		return
	}
	w.start(sliceEnd, track)
	about := s.subject()
	sent, received := s.payload()
	count, inside := s.totals(at)
	polls := s.call != nil && s.call.Polls > 0
	for _, a := range [...]struct {
		wanted bool
		name   string
		field  protowire.Number
		value  uint64
	}{
		{about.peer >= 0 && about.collective == 0, "peer", annotationNumber, uint64(about.peer)},
		{about.peer >= 0 && about.collective != 0, "root", annotationNumber, uint64(about.peer)},
		{about.tag >= 0, "tag", annotationNumber, uint64(about.tag)},
		{about.collective != 0, "collective", annotationNumber, about.collective},
		{sent > 0, "bytes_sent", annotationNumber, sent},
		{received > 0, "bytes_received", annotationNumber, received},
		{polls, "polls", annotationNumber, count},
		{polls, "poll_ns", annotationNumber, inside},
		{s.call != nil && s.call.Failed, "failed", annotationBool, 1},
		{s.kind == spanUnfinished, "unfinished", annotationBool, 1},
		{s.cutBegin || s.cutEnd, "cut", annotationBool, 1},
	} {
		if a.wanted {
			w.annotate(a.name, a.field, a.value)
		}
	}
	if about.collective != 0 {
		w.event = w.event.nested(eventAnnotation,
			message{}.number(annotationName, w.intern(internedAnnotation, "communicator")).text(annotationText, about.comm))
	}
	w.finish(at)
}

// arrowEnd marks the moment that a message leaves or arrives. An arrow between
// the calls themselves would point backwards whenever the receiver waits.
func (w *perfettoWriter) arrowEnd(track uint64, name string, part *trace.Part, at int64) {
	w.start(instant, track)
	w.name("message", name)
	if part.Peer >= 0 {
		w.annotate("peer", annotationNumber, uint64(part.Peer))
	}
	if part.Tag >= 0 {
		w.annotate("tag", annotationNumber, uint64(part.Tag))
	}
	w.annotate("bytes", annotationNumber, part.Bytes)
	switch m := part.Message; {
	case m == nil || m.Send == nil || m.Send.Call.Enter < w.Window.From || !w.Ranks.Has(m.From) || !w.Ranks.Has(m.To):
	case part.Kind == format.PartSend:
		w.event = w.event.fixed(eventFlow, m.ID)
	default:
		w.event = w.event.fixed(eventFlowEnd, m.ID)
	}
	w.finish(at)
}

func (w *perfettoWriter) heap(level heapLevel, at int64) {
	w.start(counter, w.track(trackKey{level.rank, format.None, poolName(level.pool), true}))
	w.event = w.event.number(eventCounter, level.bytes)
	w.finish(at)
}
