package heap

import "commlens/profiler/rank/internal/table"

// Windows follows the memory that MPI's windows expose. The zero value has none.
type Windows struct {
	Heap     // in which a piece's address is only its number
	pieces   uint64
	byHandle table.Table[window]
	count    int
}

type window struct {
	owner  *owner
	pieces map[uint64]uint64 // by their base, which is 0 for the window's own
}

// Expose notes a new window with its own memory, or memory attached at a base.
func (w *Windows) Expose(handle, base uint64, r Request) {
	w.pieces++
	r.Address = w.pieces
	place := w.byHandle.Place(handle)
	w.Apply(r)
	if *place == nil {
		*place = &window{w.owners[r.Site], map[uint64]uint64{}}
		w.count++
	}
	(*place).pieces[base] = r.Address
}

// Withdraw notes that memory is detached, and returns its bytes.
func (w *Windows) Withdraw(handle, base uint64, r Request) uint64 {
	found := w.byHandle.Get(handle)
	if found == nil {
		return 0
	}
	r.Old = found.pieces[base]
	delete(found.pieces, base)
	return w.Apply(r)
}

// Release notes that a handle is freed, and returns the bytes that it exposed if
// it was a window's.
func (w *Windows) Release(handle uint64, r Request) (freed uint64, wasWindow bool) {
	found := w.byHandle.Get(handle)
	if found == nil {
		return 0, false
	}
	for base := range found.pieces {
		freed += w.Withdraw(handle, base, r)
	}
	*w.byHandle.Place(handle) = nil
	w.count--
	return freed, true
}
