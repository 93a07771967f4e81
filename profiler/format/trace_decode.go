package format

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
)

// column is a list of varints. Past its end, or at a bad one, it yields zeros.
type column struct {
	rest   []byte
	broken bool
}

func (c *column) next() uint64 {
	if len(c.rest) > 0 && c.rest[0] < 0x80 {
		value := c.rest[0]
		c.rest = c.rest[1:]
		return uint64(value)
	}
	value, size := binary.Uvarint(c.rest)
	if size <= 0 {
		c.rest, c.broken = nil, true
		return 0
	}
	c.rest = c.rest[size:]
	return value
}

func (c *column) difference() uint64 {
	value := c.next()
	return value>>1 ^ -(value & 1)
}

// traceDecoder turns the columns of successive blocks into records.
type traceDecoder struct {
	entries, times       column
	values               *column // ownValues, or in version 1 the entries
	ownValues, addresses column
	persistent           column
	syncs                syncReader
	nextStarted          uint64 // the request whose function is next in persistent, or 0
	blocks               column
	leftAtBlocks         int // of entries, after the part whose blocks are next; or -1
	defined              *Profile
	check                validator
	record               Record
	comms                []*TraceComm
	counters             int // the header names
	thread               int
	lastExit             uint64
	lastRequest          uint64
	lastAddress          uint64
}

const (
	maxThreads = 1 << 16
	// maxUnits keeps a moment, and the difference of two, within an int64.
	maxUnits = math.MaxInt64 / 4 / TraceUnitNs
)

// load begins a block.
func (d *traceDecoder) load(block *traceBlock, version int) {
	d.ownValues.rest, d.addresses.rest, d.values = block.Values, block.Addresses, &d.ownValues
	if version == 1 {
		d.values = &d.entries
	}
	d.entries.rest, d.times.rest, d.persistent.rest = block.Entries, block.Times, block.Persistent
	d.syncs = newSyncReader(block)
	d.findStart(0)
	d.blocks.rest = block.Blocks
	d.findBlocks()
}

// findStart reads which request is the next persistent one after another.
func (d *traceDecoder) findStart(after uint64) {
	d.nextStarted = 0
	if len(d.persistent.rest) > 0 {
		d.nextStarted = after + d.persistent.next()
	}
}

// next returns the block's next record, or nil at its end.
func (d *traceDecoder) next() (*Record, error) {
	r := &d.record
	// Here and in part, fields are set in place: copying a literal would take a third of the time.
	parts, syncs, counters := r.Parts[:0], r.Syncs[:0], r.Counters[:0]
	*r = Record{}
	r.Parts, r.Syncs, r.Counters = parts, syncs, counters
	begun := false
	for len(d.entries.rest) > 0 && d.check.err == nil {
		before := d.entries.rest
		code := d.entries.next()
		kind := code >> 1 & kindMask
		if begun && (code&1 != 0 || kind > entryComm || kind == entryCounters) {
			d.entries.rest = before
			break
		}
		switch {
		case code&1 != 0:
			enter := d.lastExit + d.times.difference()
			d.begin(d.bounded("a site", code>>1, len(d.defined.Sites)), enter, enter+d.times.next())
			begun = true
		case kind == entryMark:
			moment := d.lastExit + d.times.difference()
			d.begin(None, moment, moment)
			begun = true
		case kind == entryThread:
			d.thread = d.bounded("a thread", d.entries.next(), maxThreads)
		case kind == entryFlags:
			flags := d.entries.next()
			r.Nested, r.Failed = flags&callNested != 0, flags&callFailed != 0
		case kind == entryPolls:
			r.Polls, r.PollNs = d.entries.next(), min(d.times.next(), maxUnits)*TraceUnitNs
		case kind == entryCounters:
			r.Counters = r.Counters[:0]
			for range d.counters {
				r.Counters = append(r.Counters, d.times.next()-1)
			}
		case kind == entryComm:
			d.comm()
		case kind > uint64(PartFinalize) || !begun:
			d.check.err = fmt.Errorf("an entry of kind %d is out of place", kind)
		default:
			d.part(code >> 1)
		}
	}
	d.readSyncs()
	if d.check.err == nil && (d.entries.broken || d.values.broken || d.addresses.broken ||
		d.syncs.broken || d.times.broken || d.persistent.broken || d.blocks.broken) {
		d.check.err = errors.New("a record runs past the end of its block")
	}
	if d.check.err != nil {
		return nil, fault(d.check.err)
	}
	if !begun {
		return nil, nil
	}
	return r, nil
}

// bounded returns a number that must be less than a limit, or else 0.
func (d *traceDecoder) bounded(what string, value uint64, limit int) int {
	if value < uint64(limit) {
		return int(value)
	}
	d.check.index(what, int(min(value, math.MaxInt)), limit)
	return 0
}

func (d *traceDecoder) begin(site int, enter, exit uint64) {
	d.bounded("an entry's moment", enter, int(min(exit, maxUnits))+1)
	d.bounded("an exit's moment", exit, maxUnits)
	r := &d.record
	r.Thread, r.Site, r.EnterNs, r.ExitNs = d.thread, site, enter*TraceUnitNs, exit*TraceUnitNs
	r.PollNs = min(r.PollNs, r.ExitNs-r.EnterNs)
	d.lastExit = exit
}

func (d *traceDecoder) rank(what string) int {
	return d.bounded(what, d.entries.next(), d.defined.WorldSize+peerBias) - peerBias
}

func (d *traceDecoder) comm() {
	slot := d.bounded("a communicator's slot", d.entries.next(), min(len(d.comms)+1, maxRecords))
	c := &TraceComm{ID: d.entries.next()}
	for _, ranges := range []*[]Range{&c.Members, &c.Remote} {
		for range d.bounded("a group's length", d.entries.next(), len(d.entries.rest)+1) {
			*ranges = append(*ranges, Range{d.rank("a member"), int(d.entries.difference()), int(d.entries.next())})
		}
		d.check.ranges("a member", *ranges, OutsideRank, d.defined.WorldSize-1, MaxWorldSize)
	}
	if slot == len(d.comms) {
		d.comms = append(d.comms, nil)
	}
	d.comms[slot] = c
}

func (d *traceDecoder) part(code uint64) {
	d.record.Parts = append(d.record.Parts, Part{})
	p, in := &d.record.Parts[len(d.record.Parts)-1], &d.entries
	p.Kind, p.Matched, p.Cancelled, p.Peer = PartKind(code&kindMask), code&flagMatched != 0, code&flagCancelled != 0, NoRank
	fields := partFields[p.Kind] &^ leftOut(uint16(code))
	if code&flagRequest != 0 {
		p.Request = d.lastRequest - in.difference()
		d.lastRequest = max(d.lastRequest, p.Request)
		if p.Request == d.nextStarted && p.Request != 0 {
			p.Persistent = true
			p.MadeBy = int32(d.bounded("a persistent request's function", d.persistent.next(), len(d.defined.Functions)))
			d.findStart(p.Request)
		}
	}
	if fields&hasComm != 0 {
		slot := d.bounded("a communicator", in.next(), len(d.comms))
		if d.check.err != nil {
			return
		}
		p.Comm = d.comms[slot]
	}
	if fields&hasPeer != 0 {
		p.Peer = d.rank("a peer")
	}
	if fields&hasTag != 0 {
		p.Tag = int(int32(d.values.difference()))
	}
	if fields&hasBytes != 0 {
		p.Bytes = d.values.next()
	}
	if fields&hasObtained != 0 {
		p.Obtained = d.values.next()
	}
	switch {
	case fields&hasSequence != 0:
		p.Sequence = p.Comm.read + in.difference()
		p.Comm.read = p.Sequence + 1
		p.Blocks = d.takeBlocks(p.Comm)
	case fields&hasPool != 0:
		p.Pool = Pool(d.bounded("a pool", in.next(), int(PoolRuntime)+1))
	case fields&hasRegion != 0:
		p.Region = d.bounded("a region", in.next(), len(d.defined.Regions))
	case code&flagAddress != 0:
		if d.lastAddress += d.addresses.difference(); d.lastAddress != 0 {
			d.record.Syncs = append(d.record.Syncs, Sync{Kind: SyncWrite, Peer: p.Peer, Object: d.lastAddress, Value: int64(p.Bytes)})
		}
	case p.Matched && p.Kind == PartReceive:
		p.Message = d.lastRequest - in.difference()
	}
}
