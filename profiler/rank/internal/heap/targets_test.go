package heap

import (
	"math/rand/v2"
	"testing"

	"commlens/profiler/rank/event"
)

func TestCreditGivesEachTransferToItsBlock(t *testing.T) {
	const blocks, bytes = 5, 4096
	random := rand.New(rand.NewPCG(7, 8))
	targets := Targets{Symmetric: new(Heap), Windows: new(Windows)}
	for i := range uint64(blocks) {
		targets.Symmetric.Apply(Request{Site: int(i), Address: bytes * (i + 1), Bytes: bytes})
	}
	var want [blocks]traffic
	var records []event.Event
	for op, block := event.Put, uint64(0); len(records) < 5000; {
		switch random.IntN(12) {
		case 0:
			op = event.Collective + event.Op(random.IntN(4))
		case 1:
			block = random.Uint64N(blocks)
		}
		e := event.Event{Op: op, Peer: random.Int32N(20) - 1, Request: bytes*(block+1) + random.Uint64N(2)*(bytes-1), Bytes: random.Uint64N(99)}
		if records = append(records, e); op >= event.Put && e.Peer >= 0 {
			want[block][op-event.Put].Messages++
			want[block][op-event.Put].Bytes += e.Bytes
		}
	}
	targets.Credit(records)
	var got [blocks]traffic
	for _, target := range targets.Export() {
		got[target.Site] = traffic{target.Put, target.Got, target.Fetched}
	}
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}
