package format

import "fmt"

// SyncKind says how a call synchronised with other ranks without a message.
type SyncKind uint8

// The kinds. A file stores their numbers, so the list only grows at its end.
const (
	// OpenSHMEM's writes to the symmetric address Object on Peer.
	SyncWrite SyncKind = iota // of Value bytes, whose content is unknown
	SyncSet                   // of the integer Value
	SyncAdd                   // that adds Value
	// A wait or test found that the rank's own integer at Object compared so with
	// Value. It then held Seen.
	SyncEqual
	SyncNotEqual
	SyncGreater
	SyncGreaterOrEqual
	SyncLess
	SyncLessOrEqual
	// Object is the symmetric address of an OpenSHMEM lock. Or it is the id of a
	// window, and Peer the target, or AnyRank for all.
	SyncLock
	SyncLockShared
	SyncUnlock
	// Object is the id of a window. A post or a start has one for each Peer in its group.
	SyncPost
	SyncStart
	SyncComplete
	SyncWait
)

// SyncNames spells the kinds, in order.
var SyncNames = [SyncWait + 1]string{
	"write", "set", "add", "equal", "not_equal", "greater", "greater_or_equal", "less", "less_or_equal",
	"lock", "lock_shared", "unlock", "post", "start", "complete", "wait",
}

// Writes reports whether the kind changes another rank's memory.
func (k SyncKind) Writes() bool { return k <= SyncAdd }

// Compares reports whether the kind is a wait or test for a value.
func (k SyncKind) Compares() bool { return k >= SyncEqual && k <= SyncLessOrEqual }

// Sync is one step of one-sided synchronisation. A symmetric address is the same
// on every PE, and so is a window's id.
type Sync struct {
	Kind        SyncKind
	Peer        int // a world rank, or a stand-in for one
	Object      uint64
	Value, Seen int64
}

func (s Sync) String() string {
	text := fmt.Sprintf("sync %s peer=%d object=%#x", SyncNames[s.Kind], s.Peer, s.Object)
	if s.Kind <= SyncLessOrEqual {
		text += fmt.Sprintf(" value=%d", s.Value)
	}
	if s.Kind.Compares() {
		text += fmt.Sprintf(" seen=%d", s.Seen)
	}
	return text
}

// syncWriter fills a block's column of Syncs.
type syncWriter struct {
	column []byte
	at     int    // the length of the block's entries at the latest
	object uint64 // of the latest
}

// Sync adds to the latest record.
func (w *TraceWriter) Sync(s *Sync) {
	sw := &w.syncs
	out := windowOf(&sw.column)
	at := out.put(out.put(out.put(0, uint64(len(w.entries)-sw.at)), uint64(s.Kind)), uint64(s.Peer+peerBias))
	at = out.put(out.put(at, zigzag(s.Object-sw.object)), zigzag(uint64(s.Value)))
	at = out.put(at, zigzag(uint64(s.Seen)))
	sw.column, sw.at, sw.object = sw.column[:uint(len(sw.column))+at], len(w.entries), s.Object
}

// syncReader reads a block's column of Syncs.
type syncReader struct {
	column
	entries int    // their length in the whole block
	at      uint64 // how much of them precedes the next
	object  uint64
}

func newSyncReader(block *traceBlock) syncReader {
	r := syncReader{column: column{rest: block.Syncs}, entries: len(block.Entries)}
	if len(r.rest) > 0 {
		r.at = r.next()
	}
	return r
}

// readSyncs adds those of the record that has just been read. It skips kinds that
// a later version has added.
func (d *traceDecoder) readSyncs() {
	in := &d.syncs
	for len(in.rest) > 0 && in.at <= uint64(in.entries-len(d.entries.rest)) {
		kind := in.next()
		peer := d.bounded("a peer", in.next(), d.defined.WorldSize+peerBias) - peerBias
		in.object += in.difference()
		s := Sync{SyncKind(kind), peer, in.object, int64(in.difference()), int64(in.difference())}
		if kind < uint64(len(SyncNames)) {
			d.record.Syncs = append(d.record.Syncs, s)
		}
		if len(in.rest) > 0 {
			in.at += in.next()
		}
	}
}
