package format

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/vmihailenco/msgpack/v5"
)

// TraceReader reads one rank's trace. It holds one block, and no descriptor
// between blocks, so thousands can be open at once.
type TraceReader struct {
	Header TraceHeader
	// Definitions holds the rank, and the functions, modules, regions and sites
	// that the records so far can refer to. Its sites have no totals.
	Definitions *Profile

	source  Source
	offset  int64 // of the next block
	decoder traceDecoder
	stalls  []uint64      // that no record has taken yet
	samples []TraceSample // of the latest block
	end     string
	damage  error
	done    bool
}

// OpenTrace is Source.OpenTrace for a file on disk.
func OpenTrace(path string) (*TraceReader, error) { return Source{Path: path}.OpenTrace() }

// OpenTrace reads the first block of a trace. Its error is a *FileError.
func (s Source) OpenTrace() (*TraceReader, error) {
	r := &TraceReader{source: s, Definitions: &Profile{}}
	r.decoder.defined = r.Definitions
	if err := r.readBlock(); errors.Is(err, io.EOF) {
		return nil, fileError(r.source.Path, errUnsaved)
	} else if err != nil {
		return nil, fileError(r.source.Path, err)
	}
	return r, nil
}

// Next returns the next record, which is valid until the next call. Every index
// and rank in it is in range. After the last that can be read it returns io.EOF,
// and End says why.
func (r *TraceReader) Next() (*Record, error) {
	for !r.done {
		record, err := r.decoder.next()
		if record != nil {
			for ; len(r.stalls) > 0 && r.stalls[0] <= record.ExitNs/TraceUnitNs; r.stalls = r.stalls[2:] {
				record.StalledNs = min(record.StalledNs+min(r.stalls[1], maxUnits)*TraceUnitNs, record.ExitNs)
			}
			return record, nil
		}
		if err == nil {
			err = r.readBlock()
		}
		r.done = err != nil
		if r.done && !errors.Is(err, io.EOF) {
			r.end, r.damage = "", fileError(r.source.Path, err)
		}
	}
	return nil, io.EOF
}

// End says how the trace stopped, and what is wrong with the file, if anything.
func (r *TraceReader) End() (kind string, damage error) {
	if r.end == TraceComplete || r.end == TraceLimit {
		return r.end, nil
	}
	return TraceCut, r.damage
}

// readFrame returns the next block as it is stored, or io.EOF.
func (r *TraceReader) readFrame(file *io.SectionReader) ([]byte, error) {
	left := file.Size() - r.offset
	if left <= 0 {
		return nil, io.EOF
	}
	torn := fmt.Errorf("%w: it stops in the middle of the block at byte %d", ErrTruncated, r.offset)
	var length [lengthBytes]byte
	if _, err := file.ReadAt(length[:], r.offset); err != nil {
		return nil, torn
	}
	size := int64(binary.LittleEndian.Uint32(length[8:]))
	switch {
	case binary.LittleEndian.Uint64(length[:]) != 4<<32|lengthMagic && r.offset == 0:
		return nil, fmt.Errorf("%w or trace: it does not begin with a block", ErrForeign)
	case binary.LittleEndian.Uint64(length[:]) != 4<<32|lengthMagic || size == 0 || size > maxBytes:
		return nil, fmt.Errorf("%w: no block begins at byte %d", ErrCorrupt, r.offset)
	case size > left-lengthBytes:
		return nil, torn
	}
	frame := make([]byte, size)
	if _, err := file.ReadAt(frame, r.offset+lengthBytes); err != nil {
		return nil, torn
	}
	r.offset += lengthBytes + size
	return frame, nil
}

func (r *TraceReader) readBlock() error {
	first := r.offset == 0
	var envelope struct {
		Version int        `msgpack:"version"`
		Block   traceBlock `msgpack:"block"`
	}
	if err := r.source.Use(func(file *io.SectionReader) error {
		frame, err := r.readFrame(file)
		if err != nil {
			return err
		}
		return unseal(frame, traceFormat, TraceVersion,
			func(data []byte) error { return msgpack.Unmarshal(data, &envelope) })
	}); err != nil {
		return err
	}
	block := &envelope.Block
	if first && block.Header == nil {
		return fmt.Errorf("%w: its first block has no header", ErrCorrupt)
	}
	if first && len(block.Header.Counters) > MaxCounters {
		return fmt.Errorf("%w: it has more than %d counters", ErrCorrupt, MaxCounters)
	}
	if first {
		r.Header, r.decoder.counters = *block.Header, len(block.Header.Counters)
		r.Definitions.Rank, r.Definitions.WorldSize = r.Header.Rank, r.Header.WorldSize
		r.Definitions.Process.Host, r.Definitions.Times.StartUnixNs = r.Header.Host, r.Header.StartUnixNs
	}
	if err := r.define(block, first); err != nil {
		return fault(err)
	}
	if err := validateSamples(block.Samples, r.Definitions); err != nil {
		return fault(err)
	}
	r.samples = block.Samples
	if len(block.Stalls)%2 != 0 || len(r.stalls) > maxRecords {
		return fmt.Errorf("%w: its stalls do not belong to its records", ErrCorrupt)
	}
	r.stalls = append(r.stalls, block.Stalls...)
	r.decoder.load(block, envelope.Version)
	r.end = block.End
	return nil
}

func (r *TraceReader) define(block *traceBlock, first bool) error {
	if !first && len(block.Functions)+len(block.Modules)+len(block.Regions)+len(block.Sites) == 0 {
		return nil
	}
	grown := *r.Definitions
	grown.Functions = append(grown.Functions, block.Functions...)
	grown.Modules = append(grown.Modules, block.Modules...)
	grown.Regions = append(grown.Regions, block.Regions...)
	for _, site := range block.Sites {
		grown.Sites = append(grown.Sites, Site{Function: site.Function, Stack: site.Stack, Region: site.Region})
	}
	if len(grown.Functions)+len(grown.Modules)+len(grown.Regions)+len(grown.Sites) > maxRecords {
		return fmt.Errorf("%w: it has more than %d definitions", ErrTooLarge, maxRecords)
	}
	if err := grown.Validate(); err != nil {
		return err
	}
	*r.Definitions = grown
	return nil
}
