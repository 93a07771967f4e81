package stats

import (
	"math"
	"math/rand/v2"
	"reflect"
	"testing"

	"commlens/profiler/format"
)

func TestSiteBinsByBitLength(t *testing.T) {
	site := Site{MinTicks: math.MaxUint64}
	for _, ns := range []uint64{0, 1, 2, 3, 4, 7, 8} {
		site.Time(NewDurationBins(0.5), 2*ns)
	}
	for _, bytes := range []uint64{1024, 1024, 256, 1023, 1024, 511} {
		site.AddSize(bytes)
	}
	site.RemoveSize(1024)
	want := format.Site{
		Count: 7, TimeNs: 25, MaxNs: 8,
		Durations: format.Histogram{First: 0, Counts: []uint64{1, 1, 2, 2, 1}},
		Sizes:     format.Histogram{First: 9, Counts: []uint64{2, 1, 2}},
	}
	if got := site.Export(0.5); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestTimelineMatchesCountingEachTick(t *testing.T) {
	const origin = 1000
	random := rand.New(rand.NewPCG(3, 4))
	timeline := NewTimeline(origin, 10)
	var busy []bool
	for len(busy) < 50_000 {
		busy = append(busy, make([]bool, random.IntN(100))...)
		enter := len(busy)
		for range random.IntN(700) {
			busy = append(busy, true)
		}
		timeline.Communicate(origin+uint64(enter), origin+uint64(len(busy)))
	}
	got := timeline.Export(1)
	if got.BinNs != 640 { // the first of 10, 20, 40, ... at which 128 bins hold 50,000 ticks
		t.Fatalf("got bins of %d", got.BinNs)
	}
	want := make([]uint64, len(busy)/640+1)
	for tick, is := range busy {
		if is {
			want[tick/640]++
		}
	}
	if !reflect.DeepEqual(got.CommNs, want) {
		t.Errorf("got %v, want %v", got.CommNs, want)
	}
}

func TestTimelineCarriesTheHeapAndTakesBackBytes(t *testing.T) {
	timeline := NewTimeline(0, 10)
	timeline.SetHeap(500)
	timeline.SetHeap(200)
	timeline.Now.Bytes[Sent] = 64
	timeline.Reach(25)
	timeline.Unsend(5, 60)
	got := timeline.Export(1)
	if !reflect.DeepEqual(got.HeapBytes, []uint64{500, 200, 200}) || !reflect.DeepEqual(got.BytesSent, []uint64{4, 0, 0}) {
		t.Errorf("got %+v", got)
	}
}
