package table

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestAgreesWithAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var table Table[int]
	model := map[uint64]*int{}
	for step := range 200_000 {
		key := random.Uint64N(3000) << (8 * random.UintN(3)) // handles are aligned in many ways
		if random.IntN(3) == 0 {
			*table.Place(key) = nil
			delete(model, key)
		} else {
			*table.Place(key), model[key] = &step, &step
		}
		key = random.Uint64N(3000)
		found := table.Find(key)
		if table.Get(key) != model[key] || found == nil && model[key] != nil || found != nil && *found != model[key] {
			t.Fatalf("step %d: key %d differs from the map", step, key)
		}
	}
	if got := len(slices.Collect(table.All())); got != len(model) {
		t.Errorf("got %d values, want %d", got, len(model))
	}
}

func TestRemovedKeysCostNothing(t *testing.T) {
	var table Table[int]
	for key := range uint64(100_000) {
		*table.Place(key) = new(int)
		*table.Place(key) = nil
	}
	if len(table.slots) > 64 {
		t.Errorf("%d slots for no entries", len(table.slots))
	}
}
