// Package otf2 writes an archive through the OTF2 library, which it loads at run
// time. Only one archive can be open at once.
package otf2

/*
#cgo LDFLAGS: -ldl
#include "library.h"
*/
import "C"

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"unsafe"
)

// sonames are OTF2 3's own and Debian's.
var sonames = []string{"libotf2.so.10", "libopen-trace-format2.so.10"}

// Load finds the library.
var Load = sync.OnceValue(func() error {
	runtime.LockOSThread() // dlerror's text is the thread's
	defer runtime.UnlockOSThread()
	var reasons []string
	for _, soname := range sonames {
		reason := C.load(text(soname))
		if reason == nil {
			return nil
		}
		reasons = append(reasons, C.GoString(reason))
	}
	return fmt.Errorf("this format needs the shared library of OTF2 3: install it (Debian: libotf2-trace-dev), "+
		"or add its folder to LD_LIBRARY_PATH (%s)", strings.Join(reasons, "; "))
})

// text lends a string to one call.
func text(s string) *C.char {
	const longest = 1 << 16 // a definition must fit in a chunk
	s = strings.ReplaceAll(strings.ToValidUTF8(s[:min(len(s), longest)], "\uFFFD"), "\x00", "\uFFFD")
	return (*C.char)(unsafe.Pointer(unsafe.StringData(s + "\x00")))
}

// Archive is being written. After its first error it ignores what it is given.
type Archive struct {
	handle, attributes unsafe.Pointer
	first, last        int64
	err                error
}

// Create begins an archive of some processes in a folder, after Load.
func Create(folder string, processes int) (*Archive, error) {
	const leastChunk, maxChunk, perMember = 256 << 10, 16 << 20, 10
	definitionChunk := min(leastChunk+perMember*processes, maxChunk) // a group of all must fit
	path := C.CString(folder)
	defer C.free(unsafe.Pointer(path))
	a := &Archive{first: 1<<63 - 1}
	a.handle = a.need(C.open_archive(path, text(strings.TrimSuffix(Anchor, ".otf2")), leastChunk, C.u64(definitionChunk)))
	a.attributes = a.need(C.AttributeList_New())
	return a, a.err
}

// Err returns the first error.
func (a *Archive) Err() error { return a.err }

func (a *Archive) check(code C.int) {
	if code != 0 {
		a.fail(C.Error_GetDescription(code))
	}
}

func (a *Archive) need(pointer unsafe.Pointer) unsafe.Pointer {
	if pointer == nil {
		a.fail(text("no reason given"))
	}
	return pointer
}

func (a *Archive) fail(reason *C.char) {
	if first := C.first_complaint(); first != nil {
		reason = first
	}
	if a.err == nil {
		a.err = errors.New("the OTF2 library cannot write the archive: " + C.GoString(reason))
	}
}

// Location takes the events of one thread, in the order of time.
type Location struct {
	*Archive
	id, events C.u64
	writer     unsafe.Pointer
}

// Location begins the events of a thread.
func (a *Archive) Location(id uint64) *Location {
	l := &Location{Archive: a, id: C.u64(id)}
	if a.err == nil {
		l.writer = a.need(C.Archive_GetEvtWriter(a.handle, l.id))
	}
	return l
}

// Close ends the thread's events, and frees its buffers.
func (l *Location) Close() {
	if l.err != nil {
		return
	}
	var events C.u64
	l.check(C.EvtWriter_GetNumberOfEvents(l.writer, &events))
	l.check(C.Archive_CloseEvtWriter(l.handle, l.writer))
	l.events = events
	// Readers expect a file of local definitions, though it is empty.
	if local := l.need(C.Archive_GetDefWriter(l.handle, l.id)); local != nil {
		l.check(C.Archive_CloseDefWriter(l.handle, local))
	}
}

// event writes with the attributes that have been added, which it uses up.
func (l *Location) event(at int64, write func(writer, attributes unsafe.Pointer, time C.u64) C.int) {
	if l.err == nil {
		l.first, l.last = min(l.first, at), max(l.last, at)
		l.check(write(l.writer, l.attributes, C.u64(at)))
	}
}

// AddNumber gives the next event an attribute.
func (l *Location) AddNumber(attribute uint32, value uint64) {
	l.check(C.AttributeList_AddUint64(l.attributes, C.u32(attribute), C.u64(value)))
}

// AddSource gives the next event a source line.
func (l *Location) AddSource(attribute, source uint32) {
	l.check(C.AttributeList_AddSourceCodeLocationRef(l.attributes, C.u32(attribute), C.u32(source)))
}

// Enter enters a region.
func (l *Location) Enter(at int64, region uint32) {
	l.event(at, func(w, a unsafe.Pointer, t C.u64) C.int { return C.EvtWriter_Enter(w, a, t, C.u32(region)) })
}

// Leave leaves a region.
func (l *Location) Leave(at int64, region uint32) {
	l.event(at, func(w, a unsafe.Pointer, t C.u64) C.int { return C.EvtWriter_Leave(w, a, t, C.u32(region)) })
}

// Send says that a message leaves.
func (l *Location) Send(at int64, m Envelope) {
	l.event(at, func(w, a unsafe.Pointer, t C.u64) C.int {
		if m.Request == 0 {
			return C.EvtWriter_MpiSend(w, a, t, C.u32(m.Peer), C.u32(m.Comm), C.u32(m.Tag), C.u64(m.Bytes))
		}
		return C.EvtWriter_MpiIsend(w, a, t, C.u32(m.Peer), C.u32(m.Comm), C.u32(m.Tag), C.u64(m.Bytes), C.u64(m.Request))
	})
}

// EndSend ends the request of a send.
func (l *Location) EndSend(at int64, request uint64) {
	l.event(at, func(w, a unsafe.Pointer, t C.u64) C.int { return C.EvtWriter_MpiIsendComplete(w, a, t, C.u64(request)) })
}

// PostReceive begins the request of a receive.
func (l *Location) PostReceive(at int64, request uint64) {
	l.event(at, func(w, a unsafe.Pointer, t C.u64) C.int { return C.EvtWriter_MpiIrecvRequest(w, a, t, C.u64(request)) })
}

// Receive says that a message has arrived.
func (l *Location) Receive(at int64, m Envelope) {
	l.event(at, func(w, a unsafe.Pointer, t C.u64) C.int {
		if m.Request == 0 {
			return C.EvtWriter_MpiRecv(w, a, t, C.u32(m.Peer), C.u32(m.Comm), C.u32(m.Tag), C.u64(m.Bytes))
		}
		return C.EvtWriter_MpiIrecv(w, a, t, C.u32(m.Peer), C.u32(m.Comm), C.u32(m.Tag), C.u64(m.Bytes), C.u64(m.Request))
	})
}

// Cancel ends a request that moved nothing.
func (l *Location) Cancel(at int64, request uint64) {
	l.event(at, func(w, a unsafe.Pointer, t C.u64) C.int {
		return C.EvtWriter_MpiRequestCancelled(w, a, t, C.u64(request))
	})
}

// BeginCollective enters a collective.
func (l *Location) BeginCollective(at int64, c Collective) {
	l.event(at, func(w, a unsafe.Pointer, t C.u64) C.int {
		switch {
		case c.OneSided:
			return C.EvtWriter_RmaCollectiveBegin(w, a, t)
		case c.Request != 0:
			return C.EvtWriter_NonBlockingCollectiveRequest(w, a, t, C.u64(c.Request))
		}
		return C.EvtWriter_MpiCollectiveBegin(w, a, t)
	})
}

// EndCollective leaves a collective.
func (l *Location) EndCollective(at int64, c Collective) {
	const processesAndMemory = 3
	operation, comm, root, sent, received := C.u8(c.Operation), C.u32(c.Comm), C.u32(c.Root), C.u64(c.Sent), C.u64(c.Received)
	l.event(at, func(w, a unsafe.Pointer, t C.u64) C.int {
		switch {
		case c.OneSided && c.Operation == Barrier:
			return C.EvtWriter_RmaCollectiveEnd(w, a, t, operation, processesAndMemory, comm, root, sent, received)
		case c.OneSided:
			return C.EvtWriter_RmaCollectiveEnd(w, a, t, operation, 0, comm, root, sent, received)
		case c.Request != 0:
			return C.EvtWriter_NonBlockingCollectiveComplete(w, a, t, operation, comm, root, sent, received,
				C.u64(c.Request))
		}
		return C.EvtWriter_MpiCollectiveEnd(w, a, t, operation, comm, root, sent, received)
	})
}

// BeginAccess begins a one-sided transfer.
func (l *Location) BeginAccess(at int64, x Access) {
	const fetchAndAccumulate = 7
	window, peer, id := C.u32(x.Window), C.u32(x.Peer), C.u64(x.ID)
	l.event(at, func(w, a unsafe.Pointer, t C.u64) C.int {
		switch {
		case !x.Gets:
			return C.EvtWriter_RmaPut(w, a, t, window, peer, C.u64(x.Sent), id)
		case !x.Puts:
			return C.EvtWriter_RmaGet(w, a, t, window, peer, C.u64(x.Received), id)
		}
		return C.EvtWriter_RmaAtomic(w, a, t, window, peer, fetchAndAccumulate, C.u64(x.Sent), C.u64(x.Received), id)
	})
}

// EndAccess ends the origin's part in a one-sided transfer.
func (l *Location) EndAccess(at int64, x Access) {
	l.event(at, func(w, a unsafe.Pointer, t C.u64) C.int {
		if x.Blocking {
			return C.EvtWriter_RmaOpCompleteBlocking(w, a, t, C.u32(x.Window), C.u64(x.ID))
		}
		return C.EvtWriter_RmaOpCompleteNonBlocking(w, a, t, C.u32(x.Window), C.u64(x.ID))
	})
}

const typeNumber, typeSource = 4, 20

// Count sets a counter.
func (l *Location) Count(at int64, counter uint32, bytes uint64) {
	kind, value := C.u8(typeNumber), C.u64(bytes)
	l.event(at, func(w, a unsafe.Pointer, t C.u64) C.int {
		return C.EvtWriter_Metric(w, a, t, C.u32(counter), 1, &kind, &value)
	})
}

// Close writes the definitions and the anchor, once every location is closed. An
// archive that has failed is left as it is, since closing it would write more.
func (a *Archive) Close(d *Definitions) error {
	if a.err != nil {
		return a.err
	}
	a.check(C.Archive_CloseEvtFiles(a.handle))
	a.check(C.Archive_CloseDefFiles(a.handle))
	a.check(C.Archive_SetCreator(a.handle, text(d.Creator)))
	a.check(C.Archive_SetDescription(a.handle, text(d.Description)))
	if writer := a.need(C.Archive_GetGlobalDefWriter(a.handle)); a.err == nil {
		w := definer{a, writer, map[string]C.u32{}}
		first := min(a.first, a.last)
		w.check(C.GlobalDefWriter_WriteClockProperties(writer, 1e9, C.u64(first), C.u64(a.last-first),
			C.u64(d.StartUnixNs+first)))
		w.processes(d)
		w.code(d)
		w.communication(d)
	}
	if a.err == nil {
		a.check(C.Archive_Close(a.handle))
		a.check(C.AttributeList_Delete(a.attributes))
	}
	if reason := C.first_complaint(); reason != nil {
		a.fail(reason)
	}
	return a.err
}

type definer struct {
	*Archive
	to      unsafe.Pointer
	strings map[string]C.u32
}

const none = C.u32(None)

func (w definer) name(s string) C.u32 {
	ref, known := w.strings[s]
	if !known {
		ref = C.u32(len(w.strings))
		w.strings[s] = ref
		w.check(C.GlobalDefWriter_WriteString(w.to, ref, text(s)))
	}
	return ref
}

func (w definer) processes(d *Definitions) {
	const process, thread = 1, 1
	w.check(C.GlobalDefWriter_WriteSystemTreeNode(w.to, 0, w.name("job"), w.name("machine"), none))
	nodes := map[string]C.u32{}
	for i, p := range d.Processes {
		if nodes[p.Host] == 0 {
			node := C.u32(len(nodes) + 1)
			nodes[p.Host] = node
			w.check(C.GlobalDefWriter_WriteSystemTreeNode(w.to, node, w.name(p.Host), w.name("node"), 0))
		}
		w.check(C.GlobalDefWriter_WriteLocationGroup(w.to, C.u32(i), w.name(p.Name), process, nodes[p.Host], none))
		for number, l := range p.Threads {
			w.check(C.GlobalDefWriter_WriteLocation(w.to, l.id, w.name(fmt.Sprint("thread ", number)), thread, l.events,
				C.u32(i)))
		}
	}
}

func (w definer) code(d *Definitions) {
	for i, r := range d.Regions {
		w.check(C.GlobalDefWriter_WriteRegion(w.to, C.u32(i), w.name(r.Name), w.name(r.Name), w.name(""), C.u8(r.Role),
			C.u8(r.Paradigm), 0, w.name(""), 0, 0))
	}
	for i, s := range d.Sources {
		w.check(C.GlobalDefWriter_WriteSourceCodeLocation(w.to, C.u32(i), w.name(s.File), C.u32(s.Line)))
	}
	for i, name := range d.Attributes {
		w.check(C.GlobalDefWriter_WriteAttribute(w.to, C.u32(i), w.name(name), w.name(name), typeNumber))
	}
	w.check(C.GlobalDefWriter_WriteAttribute(w.to, C.u32(len(d.Attributes)), w.name("SOURCE_CODE_LOCATION"),
		w.name("call site"), typeSource))
	const other, absoluteFromNowOn, decimal, asynchronous, abstract = 0, 0x31, 1, 2, 1
	for i, name := range d.Counters {
		member := C.u32(i)
		w.check(C.GlobalDefWriter_WriteMetricMember(w.to, member, w.name(name), w.name(name), other, absoluteFromNowOn,
			typeNumber, decimal, 0, w.name("bytes")))
		w.check(C.GlobalDefWriter_WriteMetricClass(w.to, member, 1, &member, asynchronous, abstract))
	}
}

func (w definer) communication(d *Definitions) {
	const ofLocations, ofRanks, processClass = 4, 5, 0
	groups := C.u32(0)
	group := func(kind C.u8, paradigm Paradigm, members []uint64) {
		w.check(C.GlobalDefWriter_WriteGroup(w.to, groups, w.name(""), kind, C.u8(paradigm), 0, C.u32(len(members)),
			(*C.u64)(unsafe.SliceData(members))))
		groups++
	}
	// A paradigm's list of locations comes before the groups that index it.
	var locations []uint64
	for _, p := range d.Processes {
		locations = append(locations, uint64(p.Threads[0].id))
	}
	defined := map[Paradigm]bool{}
	for _, g := range d.Groups {
		if !defined[g.Paradigm] {
			defined[g.Paradigm] = true
			w.check(C.GlobalDefWriter_WriteParadigm(w.to, C.u8(g.Paradigm),
				w.name(map[Paradigm]string{MPI: "MPI", SHMEM: "SHMEM"}[g.Paradigm]), processClass))
			group(ofLocations, g.Paradigm, locations)
		}
	}
	first := groups
	for _, g := range d.Groups {
		group(ofRanks, g.Paradigm, g.Members)
	}
	for i, c := range d.Comms {
		if c.Remote == None {
			w.check(C.GlobalDefWriter_WriteComm(w.to, C.u32(i), w.name(c.Name), first+C.u32(c.Group), none, 0))
		} else {
			w.check(C.GlobalDefWriter_WriteInterComm(w.to, C.u32(i), w.name(c.Name), first+C.u32(c.Group),
				first+C.u32(c.Remote), none, 0))
		}
	}
	for i, comm := range d.Windows {
		w.check(C.GlobalDefWriter_WriteRmaWin(w.to, C.u32(i), w.name(d.Comms[comm].Name), C.u32(comm), 0))
	}
}
