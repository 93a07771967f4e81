package stats

import "commlens/profiler/format"

// Bins is the most bins that a timeline has.
const Bins = 128

// Bin is what happened in one stretch of time.
type Bin struct {
	CommTicks uint64
	Bytes     [2]uint64 // by Direction
	HeapBytes uint64
}

// Timeline is a fixed number of bins, which double in width when the run
// outgrows them. It holds no pointer, so a copy is independent.
type Timeline struct {
	// Now is the latest bin, which covers the ticks from Start up to End.
	Now        Bin
	Start, End uint64

	origin, width uint64
	heapBytes     uint64
	past          [Bins]Bin
	count         int // of past bins
}

// NewTimeline begins a timeline at a tick, with bins of a width.
func NewTimeline(origin, width uint64) Timeline {
	return Timeline{Start: origin, End: origin + width, origin: origin, width: width}
}

// Reach makes Now the bin of a tick, if that lies ahead.
func (t *Timeline) Reach(tick uint64) {
	for tick >= t.End {
		t.past[t.count] = t.Now
		t.Now = Bin{HeapBytes: t.heapBytes}
		if t.count++; t.count == Bins {
			t.halve()
		}
		t.Start = t.origin + uint64(t.count)*t.width
		t.End = t.Start + t.width
	}
}

func (t *Timeline) halve() {
	t.count, t.width = Bins/2, t.width*2
	for i := range t.count {
		a, b := t.past[2*i], t.past[2*i+1]
		t.past[i] = Bin{a.CommTicks + b.CommTicks, [2]uint64{a.Bytes[0] + b.Bytes[0], a.Bytes[1] + b.Bytes[1]}, max(a.HeapBytes, b.HeapBytes)}
	}
}

func (t *Timeline) bin(i int) *Bin {
	if i == t.count {
		return &t.Now
	}
	return &t.past[i]
}

// Communicate spreads a call over the bins that it covers.
func (t *Timeline) Communicate(enter, exit uint64) {
	t.Reach(exit)
	for enter = max(enter, t.origin); enter < exit; {
		i := (enter - t.origin) / t.width
		end := min(exit, t.origin+(i+1)*t.width)
		t.bin(int(i)).CommTicks += end - enter
		enter = end
	}
}

// Unsend takes back bytes that were counted as sent at a tick.
func (t *Timeline) Unsend(tick, bytes uint64) {
	for i := int((max(tick, t.origin) - t.origin) / t.width); i <= t.count; i++ {
		part := min(bytes, t.bin(i).Bytes[Sent])
		t.bin(i).Bytes[Sent] -= part
		bytes -= part
	}
}

// SetHeap notes the symmetric heap's live bytes.
func (t *Timeline) SetHeap(bytes uint64) {
	t.heapBytes = bytes
	t.Now.HeapBytes = max(t.Now.HeapBytes, bytes)
}

// Export returns the timeline as the file holds it.
func (t *Timeline) Export(rate Rate) format.Timeline {
	column := func() []uint64 { return make([]uint64, 0, t.count+1) }
	out := format.Timeline{BinNs: rate.Ns(t.width), CommNs: column(), BytesSent: column(), BytesReceived: column(), HeapBytes: column()}
	for i := range t.count + 1 {
		bin := t.bin(i)
		out.CommNs = append(out.CommNs, rate.Ns(bin.CommTicks))
		out.BytesSent = append(out.BytesSent, bin.Bytes[Sent])
		out.BytesReceived = append(out.BytesReceived, bin.Bytes[Received])
		out.HeapBytes = append(out.HeapBytes, bin.HeapBytes)
	}
	return out
}
