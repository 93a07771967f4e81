// Package table is the hash table of the per-event path. It is several times
// quicker than a map, because its keys are words and it never deletes one.
package table

import (
	"iter"
	"math/bits"
)

// Table maps a handle, rank or address to a pointer. Storing nil removes the
// entry; its place is reclaimed when the table is next rebuilt. The zero value
// is empty. The key must not be the largest uint64.
type Table[T any] struct {
	slots []slot[T]
	shift uint8
	used  int
}

type slot[T any] struct {
	key   uint64 // the key plus one; 0 for a free slot
	value *T
}

const golden = 0x9e3779b97f4a7c15

// Get returns the value of key, or nil.
func (t *Table[T]) Get(key uint64) *T {
	key++
	for i := key * golden >> (t.shift & 63); i < uint64(len(t.slots)); i++ {
		if s := &t.slots[i]; s.key == key || s.key == 0 {
			return s.value
		}
	}
	return nil
}

// Find returns where the value of key is kept, until the next call of Place; or
// nil, which means that it has none.
func (t *Table[T]) Find(key uint64) **T {
	key++
	for i := key * golden >> (t.shift & 63); i < uint64(len(t.slots)) && t.slots[i].key != 0; i++ {
		if t.slots[i].key == key {
			return &t.slots[i].value
		}
	}
	return nil
}

// Place returns where the value of key is kept, until the next call of Place.
func (t *Table[T]) Place(key uint64) **T {
	for i := (key + 1) * golden >> (t.shift & 63); i < uint64(len(t.slots)); i++ {
		s := &t.slots[i]
		if s.key == key+1 {
			return &s.value
		}
		if s.key == 0 && t.used < len(t.slots)/3 {
			t.used++
			s.key = key + 1
			return &s.value
		}
		if s.key == 0 {
			break
		}
	}
	t.rebuild()
	return t.Place(key)
}

// rebuild makes room for the live entries and half as many again. A probe does
// not wrap round: it runs on into a margin, which no run of entries can fill.
func (t *Table[T]) rebuild() {
	old, live := t.slots, 0
	for range t.All() {
		live++
	}
	power := bits.Len(uint(live*3 + 8))
	t.slots, t.shift, t.used = make([]slot[T], 3<<(power-1)), uint8(64-power), 0
	for _, s := range old {
		if s.value != nil {
			*t.Place(s.key - 1) = s.value
		}
	}
}

// All yields the values, in no particular order.
func (t *Table[T]) All() iter.Seq[*T] {
	return func(yield func(*T) bool) {
		for _, s := range t.slots {
			if s.value != nil && !yield(s.value) {
				return
			}
		}
	}
}
