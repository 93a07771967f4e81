package format

import (
	"encoding/binary"
	"hash/crc32"
	"io"
	"slices"
	"sync"
)

// Storage is the open file that a [Saver] writes.
type Storage interface {
	io.WriterAt
	// Sync returns when all that was written would outlive the node.
	Sync() error
	// Truncate is called only on a rank's own file.
	Truncate(size int64) error
	// Reserve is called only on a node's file. It adds room that no other process
	// gets, at a multiple of unit, and returns its offset.
	Reserve(room, unit int64) (int64, error)
}

// Saver writes one rank's saves into a file. It never writes over the latest save,
// which a kill must leave, nor over the latest synced one, which a lost node must
// leave. One goroutine may be in Sync while another saves.
type Saver struct {
	file   Storage
	rank   int
	shared bool

	mutex sync.Mutex
	slots []Slot
	// A save without room is the plain profile at the start of a finished file.
	latest, syncing, synced Slot
	size                    int64 // of a rank's own file
	buffer                  []byte
}

// NewSaver returns the saver of a rank's own file, which must be empty.
func NewSaver(file Storage, rank int) *Saver { return &Saver{file: file, rank: rank} }

// NewNodeSaver adds a rank to a node's file. It also returns the size of what
// came before in the file.
func NewNodeSaver(file Storage, rank int) (*Saver, int64, error) {
	s := &Saver{file: file, rank: rank, shared: true}
	slot, err := s.write(0, nil)
	return s, slot.offset, err
}

// Save writes the result of [Encode]. It does not wait for the disk.
func (s *Saver) Save(content []byte) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.save(content)
}

func (s *Saver) save(content []byte) error {
	slot, err := s.write(s.latest.number+1, content)
	if err != nil {
		return err
	}
	s.latest = slot
	return s.show()
}

func (s *Saver) write(number uint64, content []byte) (slot Slot, err error) {
	needed := int64(slotHeaderSize + len(content) + skipHeaderSize)
	free := slices.IndexFunc(s.slots, func(slot Slot) bool { return slot.room >= needed && !s.isKept(slot) })
	if free < 0 {
		free = len(s.slots)
		if err := s.grow(needed); err != nil {
			return slot, err
		}
	}
	slot = s.slots[free]
	slot.number, slot.size, slot.checksum = number, int64(len(content)), crc32.ChecksumIEEE(content)
	s.buffer = append(slot.appendHeader(s.buffer[:0]), content...)
	if !s.shared {
		s.buffer = appendSkip(s.buffer, s.size-slot.offset-needed)
	}
	_, err = s.file.WriteAt(s.buffer, slot.offset)
	return slot, err
}

func (s *Saver) isKept(slot Slot) bool {
	holds := func(save Slot) bool { return save.number > 0 && save.offset == slot.offset }
	return holds(s.latest) || holds(s.syncing) || holds(s.synced)
}

// grow adds a slot, with room for a profile that grows by half.
func (s *Saver) grow(needed int64) (err error) {
	slot := Slot{Rank: s.rank, room: wholeUnits(needed + needed/2)}
	if s.shared {
		slot.offset, err = s.file.Reserve(slot.room, slotUnit)
	} else {
		// The start of the file stays free for the finished profile.
		slot.offset = max(wholeUnits(s.size), slot.room)
		if s.latest.isPlain() {
			slot.offset += slotUnit // zeros tell readers that the profile there has ended
		}
		_, err = s.file.WriteAt([]byte{0}, slot.offset+slot.room-1)
	}
	if err == nil {
		s.slots, s.size = append(s.slots, slot), slot.offset+slot.room
	}
	return err
}

func wholeUnits(size int64) int64 { return (size + slotUnit - 1) / slotUnit * slotUnit }

func appendSkip(to []byte, size int64) []byte {
	return binary.LittleEndian.AppendUint32(append(to, skipMagic...), uint32(size))
}

// show makes zstd skip to the latest save of a rank's own file, unless the start
// of the file holds the synced one. Our own reader does not depend on it.
func (s *Saver) show() error {
	if s.shared || s.synced.isPlain() {
		return nil
	}
	s.buffer = appendSkip(s.buffer[:0], s.latest.offset+int64(slotHeaderSize)-skipHeaderSize)
	_, err := s.file.WriteAt(s.buffer, 0)
	return err
}

func (s Slot) isPlain() bool { return s.number > 0 && s.room == 0 }

// Sync makes the latest save outlive the node, and so frees the slots of earlier ones.
func (s *Saver) Sync() error {
	s.mutex.Lock()
	save := s.latest
	tried := save.number == s.syncing.number
	s.syncing = save
	s.mutex.Unlock()
	if tried { // after a failure, a second sync of the same bytes proves nothing
		return nil
	}
	if err := s.file.Sync(); err != nil {
		return err
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.noteSynced(save)
}

func (s *Saver) noteSynced(save Slot) error {
	before := s.synced
	if save.number <= before.number {
		return nil
	}
	s.synced = save
	if before.isPlain() {
		return s.show()
	}
	return nil
}

func (s *Saver) syncLatest() error {
	if s.synced.number == s.latest.number {
		return nil
	}
	if err := s.file.Sync(); err != nil {
		return err
	}
	s.syncing = s.latest
	return s.noteSynced(s.latest)
}

// Finish saves and syncs. It leaves a rank's own file with nothing but content;
// until the next Sync, a lost node may undo that, and leave the save before. More
// saves may follow.
func (s *Saver) Finish(content []byte) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	size := int64(len(content))
	if s.shared || s.latest.offset < size {
		if err := s.save(content); err != nil {
			return err
		}
	}
	if err := s.syncLatest(); err != nil || s.shared {
		return err
	}
	// Readers prefer any whole slot, so this copy counts only once the file is cut.
	s.slots = slices.DeleteFunc(s.slots, func(slot Slot) bool { return slot.offset < size })
	if _, err := s.file.WriteAt(content, 0); err != nil {
		return err
	}
	if err := s.file.Sync(); err != nil {
		return err
	}
	if err := s.file.Truncate(size); err != nil {
		return err
	}
	plain := Slot{number: s.latest.number + 1}
	s.slots, s.size, s.latest, s.syncing, s.synced = nil, size, plain, Slot{}, plain
	return nil
}
