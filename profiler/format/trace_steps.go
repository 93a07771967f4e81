package format

import "math/bits"

// Step is a call, a part, or a call with its first part. It is the form in which
// the writer takes both, and in which a recorder can hand over many at once.
type Step struct {
	Site        int // None if no call begins
	Enter, Exit uint64
	PartHead    // zero if it has no part
	// The head says which of these count. Detail is the tag, Obtained or Address.
	Request, Sequence, Bytes, Detail uint64
}

// MaxSteps is the most that Steps takes at once.
const MaxSteps = 128

// TraceClock turns the ticks of a recorder's clock into units of TraceUnitNs.
type TraceClock struct{ origin, scale uint64 }

// unitScale is the scale of a clock whose ticks are units.
const unitScale = 1 << 62

// NewTraceClock returns the clock whose moment 0 is the tick origin.
func NewTraceClock(origin uint64, tickNs float64) TraceClock {
	return TraceClock{origin, uint64(min(tickNs/TraceUnitNs, 3.9) * unitScale)}
}

// Units returns the length of some ticks.
func (c TraceClock) Units(ticks uint64) uint64 {
	units, _ := bits.Mul64(ticks<<2, c.scale)
	return units
}

// Moment returns the moment of a tick.
func (c TraceClock) Moment(tick uint64) uint64 { return c.Units(max(tick, c.origin) - c.origin) }

// window is the free end of a column, with space for the numbers of MaxSteps steps.
// Writing there needs no check of bounds.
type window [windowBytes]byte

const windowBytes = 64 * MaxSteps

func windowOf(column *[]byte) *window {
	used := len(*column)
	if cap(*column)-used < windowBytes {
		*column = append(*column, make([]byte, windowBytes)...)[:used]
	}
	return (*window)((*column)[used : used+windowBytes])
}

// put writes a varint, and returns where it ends.
func (w *window) put(at uint, value uint64) uint {
	for ; value >= 0x80; value >>= 7 {
		w[at%windowBytes] = byte(value) | 0x80
		at++
	}
	w[at%windowBytes] = byte(value)
	return at + 1
}

// putVarying is put for sizes and tags. They take one byte or two at random, so no
// branch tells those apart.
func (w *window) putVarying(at uint, value uint64) uint {
	for ; value >= 1<<14; value >>= 7 {
		w[at%windowBytes] = byte(value) | 0x80
		at++
	}
	second := (127 - value) >> 63
	w[at%windowBytes], w[(at+1)%windowBytes] = byte(value|second<<7), byte(value>>7)
	return at + 1 + uint(second)
}

// Steps adds calls and parts. Its loop is most of the cost of encoding, and calls only what is inlined.
func (w *TraceWriter) Steps(steps []Step, clock TraceClock) {
	entries, times, values, addresses := windowOf(&w.entries), windowOf(&w.times), windowOf(&w.values), windowOf(&w.addresses)
	var entriesEnd, timesEnd, valuesEnd, addressesEnd uint
	for i := range steps {
		s := &steps[i]
		if s.Site != None {
			entriesEnd = entries.put(entriesEnd, uint64(2*s.Site+1))
			enter := clock.Moment(s.Enter)
			timesEnd = times.put(timesEnd, zigzag(enter-w.lastExit))
			w.lastExit = clock.Moment(s.Exit)
			timesEnd = times.put(timesEnd, w.lastExit-enter)
		}
		fields := s.fields
		if fields == 0 {
			continue
		}
		entriesEnd = entries.put(entriesEnd, 2*uint64(s.code))
		if fields&hasRequest != 0 {
			entriesEnd = entries.put(entriesEnd, zigzag(w.lastRequest-s.Request))
			w.lastRequest = max(w.lastRequest, s.Request)
		}
		if fields&hasComm != 0 {
			entriesEnd = entries.put(entriesEnd, uint64(s.comm.slot))
		}
		if fields&hasPeer != 0 {
			entriesEnd = entries.put(entriesEnd, uint64(int(s.Peer)+peerBias))
		}
		if fields&hasTag != 0 {
			valuesEnd = values.putVarying(valuesEnd, zigzag(uint64(int32(s.Detail))))
		}
		if fields&hasBytes != 0 {
			valuesEnd = values.putVarying(valuesEnd, s.Bytes)
		}
		if fields&(hasObtained|hasAddress) == 0 {
			continue
		}
		if fields&hasAddress != 0 {
			addressesEnd, w.lastAddress = addresses.put(addressesEnd, zigzag(s.Detail-w.lastAddress)), s.Detail
			continue
		}
		valuesEnd = values.putVarying(valuesEnd, s.Detail)
		if fields&hasSequence != 0 {
			entriesEnd, s.comm.sequence = entries.put(entriesEnd, zigzag(s.Sequence-s.comm.sequence)), s.Sequence+1
		}
	}
	w.entries, w.times = w.entries[:uint(len(w.entries))+entriesEnd], w.times[:uint(len(w.times))+timesEnd]
	w.values, w.addresses = w.values[:uint(len(w.values))+valuesEnd], w.addresses[:uint(len(w.addresses))+addressesEnd]
}
