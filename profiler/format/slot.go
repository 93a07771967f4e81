package format

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
)

// A running rank keeps its saves in slots of a file that it never replaces.
const (
	// slotUnit divides each slot's offset and room, so no two share a page.
	slotUnit       = 4096
	slotMagic      = "commlens-slot-1\n"
	slotHeaderSize = len(slotMagic) + 28
	// skipMagic and a length begin a frame that zstd passes over (RFC 8878, 3.1.2).
	skipMagic      = "\x5c\x2a\x4d\x18"
	skipHeaderSize = 8
)

var errUnsaved = fmt.Errorf("%w: the rank started but has saved nothing", ErrEmpty)

// Slot is a part of a file that belongs to one rank, and the save that it held
// when its header was read.
type Slot struct {
	Rank         int
	offset, room int64
	number       uint64 // of the save, from 1; 0 only says that the rank has started
	size         int64
	checksum     uint32
}

func (s Slot) appendHeader(to []byte) []byte {
	order, start := binary.LittleEndian, len(to)
	to = order.AppendUint64(append(to, slotMagic...), s.number)
	for _, field := range []uint32{uint32(s.Rank), uint32(s.room), uint32(s.size), s.checksum} {
		to = order.AppendUint32(to, field)
	}
	return order.AppendUint32(to, crc32.ChecksumIEEE(to[start:]))
}

// slotAt reports whether a sound header lies at an offset.
func slotAt(file io.ReaderAt, offset int64) (Slot, bool, error) {
	var header [slotHeaderSize]byte
	if size, err := file.ReadAt(header[:], offset); size < len(header) {
		return Slot{}, false, unlessEOF(err)
	}
	order, fields := binary.LittleEndian, header[len(slotMagic):]
	s := Slot{
		offset: offset, number: order.Uint64(fields), Rank: int(order.Uint32(fields[8:])),
		room: int64(order.Uint32(fields[12:])), size: int64(order.Uint32(fields[16:])), checksum: order.Uint32(fields[20:]),
	}
	sound := bytes.Equal(header[:], s.appendHeader(nil)) && s.Rank < MaxWorldSize &&
		s.room%slotUnit == 0 && s.size+int64(slotHeaderSize) <= s.room && s.size <= maxBytes
	return s, sound, nil
}

func unlessEOF(err error) error {
	if err == io.EOF { //nolint:errorlint // ReadAt returns it unwrapped
		return nil
	}
	return err
}

// Slots lists the slots in the first size bytes of a file. It reads only their headers.
func Slots(file io.ReaderAt, size int64) ([]Slot, error) {
	var slots []Slot
	for offset := int64(0); offset < size; {
		slot, sound, err := slotAt(file, offset)
		switch {
		case err != nil:
			return slots, err
		case sound:
			slots = append(slots, slot)
			offset += slot.room
		default:
			offset += slotUnit
		}
	}
	return slots, nil
}

// LastSave returns the newest whole save that one rank's slots hold now, as the
// content of a profile's file. Its error is [ErrEmpty] if the rank never finished
// a save, and [ErrCorrupt] if it did, but none is whole.
func LastSave(file io.ReaderAt, slots []Slot) ([]byte, error) {
	var current []Slot
	for _, known := range slots {
		slot, sound, err := slotAt(file, known.offset)
		if err != nil {
			return nil, err
		}
		if sound && slot.number > 0 {
			current = append(current, slot)
		}
	}
	slices.SortFunc(current, func(a, b Slot) int { return cmp.Compare(b.number, a.number) })
	for _, slot := range current {
		start := slot.offset + int64(slotHeaderSize)
		// The size is believed only if the file is that long.
		if size, _ := file.ReadAt(make([]byte, 1), start+slot.size-1); size == 0 {
			continue
		}
		content := make([]byte, slot.size)
		if _, err := file.ReadAt(content, start); unlessEOF(err) != nil {
			return nil, err
		}
		if crc32.ChecksumIEEE(content) == slot.checksum {
			return content, nil
		}
	}
	if len(current) == 0 || current[0].number == 1 {
		return nil, errUnsaved
	}
	return nil, fmt.Errorf("%w: none of its saves matches its checksum", ErrCorrupt)
}

// lastSaveIn returns the last whole save in the content of a rank's own file. What
// is no such file is returned as it is, for the decoder to judge.
func lastSaveIn(content []byte) ([]byte, error) {
	file := bytes.NewReader(content)
	slots, _ := Slots(file, file.Size()) // memory can always be read
	save, err := LastSave(file, slots)
	switch {
	case err == nil:
		return save, nil
	case bytes.HasPrefix(content, []byte(zstdMagic)):
		// A rank that had finished may have begun another save, after a gap of zeros.
		if end := frameSize(content); end < len(content) && content[end] == 0 {
			return content[:end], nil
		}
	case bytes.HasPrefix(content, []byte(skipMagic)):
		return nil, fmt.Errorf("%w or damaged: none of the saves in its %d bytes is whole", ErrTruncated, len(content))
	case len(slots) > 0:
		return nil, err
	case len(content) > 0 && len(bytes.TrimLeft(content, "\x00")) == 0:
		return nil, errUnsaved
	}
	return content, nil
}

// frameSize returns where the first zstd frame ends (RFC 8878, 3.1.1). That is not
// before the end of content if the frame is cut short.
func frameSize(content []byte) int {
	const blockHeaderSize, repeated = 3, 1
	if len(content) <= len(zstdMagic) {
		return len(content)
	}
	descriptor := content[len(zstdMagic)]
	start, width := sizeField(descriptor)
	for end := len(zstdMagic) + 1 + start + width; end+blockHeaderSize <= len(content); {
		header := int(content[end]) | int(content[end+1])<<8 | int(content[end+2])<<16
		size := header >> 3
		if header>>1&3 == repeated {
			size = 1
		}
		end += blockHeaderSize + size
		if header&1 != 0 {
			return end + int(descriptor&4) // the frame's own checksum, of 4 bytes
		}
	}
	return len(content)
}
