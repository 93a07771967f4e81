package loops

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// randomNest draws its symbols from so many, or makes each a new one.
func randomNest(random *rand.Rand, depth int, symbol func() int32) []Item {
	nest := []Item{{Symbol: symbol()}}
	for range random.IntN(5) {
		if depth > 0 && random.IntN(2) == 0 {
			nest = append(nest, Item{Count: 2 + random.IntN(6), Body: randomNest(random, depth-1, symbol)})
		} else {
			nest = append(nest, Item{Symbol: symbol()})
		}
	}
	return nest
}

func TestExpandingGivesTheSequenceBack(t *testing.T) {
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 0))
		symbol := func() int32 { return random.Int32N(1 + int32(seed%6)) }
		sequence := Expand(randomNest(random, 3, symbol))
		for range seed % 4 {
			sequence[random.IntN(len(sequence))] = symbol()
		}
		if got := Expand(Find(sequence)); !slices.Equal(got, sequence) {
			t.Fatalf("seed %d: got %v, want %v", seed, got, sequence)
		}
	}
}

func TestPlantedNestsAreFound(t *testing.T) {
	for seed := range uint64(500) {
		next := int32(0)
		planted := randomNest(rand.New(rand.NewPCG(seed, 0)), 3, func() int32 { next++; return next })
		if got, want := Size(Find(Expand(planted))), Size(planted); got != want {
			t.Fatalf("seed %d: the nest has %d symbols, want %d", seed, got, want)
		}
	}
}

func TestLongBody(t *testing.T) {
	body := make([]int32, 5000)
	for i := range body {
		body[i] = int32(i)
	}
	if nest := Find(slices.Repeat(body, 3)); len(nest) != 1 || nest[0].Count != 3 {
		t.Errorf("got %d items, want one loop of 3", len(nest))
	}
}
