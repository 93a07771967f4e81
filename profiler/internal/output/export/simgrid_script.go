package export

import (
	"errors"
	"fmt"
	"os"
	"strconv"
)

// script is one rank's file of actions. What is learned after a line was written
// is written over it, so that nothing waits in memory. It holds no descriptor.
type script struct {
	rank    int // its number in the replay
	path    string
	written int64
	buffer  []byte
	err     *error // shared by all scripts

	// Time that has passed since the latest action.
	computeNs, sleepNs int64
	flopsPerNs         float64
}

// spot is a place in a script.
type spot struct {
	*script
	offset int64
}

// sizeWidth is the room for a size that is not known yet.
const sizeWidth = 13

// action adds a line, after the time that has passed, and returns its start.
func (s *script) action(layout string, arguments ...any) spot {
	const bufferBytes = 16 << 10
	if len(s.buffer) >= bufferBytes {
		s.flush()
	}
	if s.computeNs > 0 {
		s.buffer = fmt.Appendf(s.buffer, "%d compute %s\n", s.rank,
			strconv.FormatFloat(float64(s.computeNs)*s.flopsPerNs, 'g', 12, 64))
	}
	if s.sleepNs > 0 {
		s.buffer = fmt.Appendf(s.buffer, "%d sleep %.9f\n", s.rank, float64(s.sleepNs)/1e9)
	}
	s.computeNs, s.sleepNs = 0, 0
	start := s.here()
	s.buffer = append(strconv.AppendInt(s.buffer, int64(s.rank), 10), ' ')
	s.buffer = append(fmt.Appendf(s.buffer, layout, arguments...), '\n')
	return start
}

func (s *script) here() spot { return spot{s, s.written + int64(len(s.buffer))} }

// lastSize returns the place of the size that ends the latest line.
func (s *script) lastSize() spot { return spot{s, s.here().offset - 1 - sizeWidth} }

func (s *script) flush() {
	s.writeAt(s.buffer, s.written)
	s.written, s.buffer = s.written+int64(len(s.buffer)), s.buffer[:0]
}

func (s *script) writeAt(text []byte, offset int64) {
	if *s.err != nil {
		return
	}
	file, err := os.OpenFile(s.path, os.O_WRONLY|os.O_CREATE, 0o666)
	if err == nil {
		_, err = file.WriteAt(text, offset)
		err = errors.Join(err, file.Close())
	}
	*s.err = err
}

func (at spot) overwrite(text []byte) {
	if at.offset >= at.written {
		copy(at.buffer[at.offset-at.written:], text)
	} else {
		at.writeAt(text, at.offset)
	}
}

func (at spot) setSize(bytes uint64) { at.overwrite(fmt.Appendf(nil, "%*d", sizeWidth, bytes)) }

// commentOut makes the replay skip the line that begins here.
func (at spot) commentOut() { at.overwrite([]byte("#")) }
