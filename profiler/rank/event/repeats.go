package event

import (
	"iter"
	"sync/atomic"
	"unsafe"
)

// Repeat is the ticks between a call and the one before it, and those inside it.
type Repeat struct{ Gap, Ticks uint16 }

// MaxRepeats is the room in a Repeats record, whose Peer counts them.
const MaxRepeats = PayloadBytes / 4

// Repeats returns what a Repeats record has so far. A call from a signal's handler can spoil the count.
func (e *Event) Repeats() []Repeat {
	return (*[MaxRepeats]Repeat)(unsafe.Pointer(&e.Caller))[:min(uint32(atomic.LoadInt32(&e.Peer)), MaxRepeats)]
}

// RepeatedCalls yields the entry and the exit of the calls in a Repeats record, but for the first few.
func (e *Event) RepeatedCalls(skipped int) iter.Seq2[uint64, uint64] {
	return func(yield func(enter, exit uint64) bool) {
		exit := e.Enter
		for i, repeat := range e.Repeats() {
			enter := exit + uint64(repeat.Gap)
			if exit = enter + uint64(repeat.Ticks); i >= skipped && !yield(enter, exit) {
				return
			}
		}
	}
}
