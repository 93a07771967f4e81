package history

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/DataDog/zstd"

	"commlens/profiler/internal/fabric"
)

// Stream is a kind of frame. Files hold these numbers, and those of the columns.
type Stream int

// The streams.
const (
	Links  Stream = iota // a slot is a link's id
	Nodes                // a slot is a host's, from HostSlots
	Fabric               // one slot, for all links together
)

// The columns of Links and Fabric. A column named for a time says for how many
// microseconds the one before it was measured; where that is 0, there is a gap.
const (
	Bytes = iota
	BytesTime
	Wait // in Fabric, the highest rate of any link
	WaitTime
	Peak // the highest bytes a second; in Fabric, the highest utilisation in millionths
	ErrorsTime
	FirstError // then one for each further error counter; in Fabric, their sum

	linkColumns = FirstError + int(fabric.NumCounters-fabric.SymbolErrors)
)

// The columns of Nodes. Each is followed by its time.
const (
	CPUBusy       = 2 * iota // microseconds, divided by the number of CPUs
	MemoryUsed               // MiB times milliseconds
	MemoryTotal              // likewise
	InfiniBandOut            // bytes, as are the rest
	InfiniBandIn
	EthernetOut
	EthernetIn
	nodeColumns
)

var streams = [...]struct {
	columns int
	highest []int // the columns that do not add up
}{
	Links:  {linkColumns, []int{Peak}},
	Nodes:  {nodeColumns, nil},
	Fabric: {FirstError + 1, []int{Wait, Peak}},
}

// blockSlots is how many slots are stored together. Reading one costs them all.
const blockSlots = 1024

// block holds columns of blockSlots values. A nil column is all zeros.
type block [][]uint64

// Table is a number for each column and slot of a stream, at first 0.
type Table struct {
	stream Stream
	blocks []block
}

// NewTable returns an empty table.
func NewTable(stream Stream) *Table { return &Table{stream: stream} }

// At returns a value.
func (t *Table) At(column, slot int) uint64 {
	if number := slot / blockSlots; number < len(t.blocks) && t.blocks[number][column] != nil {
		return t.blocks[number][column][slot%blockSlots]
	}
	return 0
}

// Set stores a value.
func (t *Table) Set(column, slot int, value uint64) {
	if value != 0 || t.At(column, slot) != 0 {
		t.block(slot / blockSlots).column(column)[slot%blockSlots] = value
	}
}

// Clear sets every value to 0, and keeps the memory.
func (t *Table) Clear() {
	for _, b := range t.blocks {
		for _, column := range b {
			clear(column)
		}
	}
}

func (t *Table) block(number int) block {
	for len(t.blocks) <= number {
		t.blocks = append(t.blocks, make(block, streams[t.stream].columns))
	}
	return t.blocks[number]
}

func (b block) column(column int) []uint64 {
	if b[column] == nil {
		b[column] = make([]uint64, blockSlots)
	}
	return b[column]
}

// codec turns blocks into bytes and back. Each column that is not all zeros is its
// number, then for each slot the difference from the slot before as a signed
// varint. The whole is compressed.
type codec struct {
	zstd     zstd.Ctx
	raw      []byte
	incoming block
}

func newCodec() *codec { return &codec{zstd: zstd.NewCtx()} }

// encode returns nil for a block of zeros.
func (c *codec) encode(b block) ([]byte, error) {
	c.raw = c.raw[:0]
	for number, column := range b {
		if !slices.ContainsFunc(column, func(value uint64) bool { return value != 0 }) {
			continue
		}
		c.raw = append(c.raw, byte(number))
		var before uint64
		for _, value := range column {
			c.raw, before = binary.AppendVarint(c.raw, int64(value-before)), value
		}
	}
	if len(c.raw) == 0 {
		return nil, nil
	}
	return c.zstd.CompressLevel(nil, c.raw, 1)
}

var errDamaged = errors.New("the history is damaged: move its file away to start a new one")

// add adds a stored block to sums.
func (c *codec) add(stream Stream, sums block, content []byte) error {
	const maxRawBytes = linkColumns * (1 + blockSlots*binary.MaxVarintLen64)
	if cap(c.raw) < maxRawBytes {
		c.raw = make([]byte, maxRawBytes)
	}
	length, err := c.zstd.DecompressInto(c.raw[:maxRawBytes], content)
	if len(content) == 0 || err != nil {
		return errDamaged
	}
	if c.incoming == nil {
		c.incoming = make(block, max(linkColumns, nodeColumns))
	}
	var present uint
	for raw := c.raw[:length]; len(raw) > 0; {
		number := int(raw[0])
		if number >= len(sums) {
			return errDamaged
		}
		present |= 1 << number
		raw = raw[1:]
		var value uint64
		column := c.incoming.column(number)
		for slot := range column {
			difference, used := binary.Varint(raw)
			if used <= 0 {
				return errDamaged
			}
			value, raw = value+uint64(difference), raw[used:]
			column[slot] = value
		}
	}
	// A sweep's own frame leaves its peaks out, since they are its means.
	if stream == Links && present&(1<<Bytes|1<<BytesTime|1<<Peak) == 1<<Bytes|1<<BytesTime {
		present |= 1 << Peak
		peaks := c.incoming.column(Peak)
		for slot, time := range c.incoming[BytesTime] {
			if peaks[slot] = 0; time > 0 {
				peaks[slot] = uint64(float64(c.incoming[Bytes][slot]) * 1e6 / float64(time))
			}
		}
	}
	for number := range sums {
		if present&(1<<number) == 0 {
			continue
		}
		sum := sums.column(number)
		if slices.Contains(streams[stream].highest, number) {
			for slot, value := range c.incoming[number] {
				sum[slot] = max(sum[slot], value)
			}
			continue
		}
		for slot, value := range c.incoming[number] {
			sum[slot] += value
		}
	}
	return nil
}
