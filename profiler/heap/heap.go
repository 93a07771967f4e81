// Package heap accounts for a pool of memory, such as the symmetric heap, in
// requested bytes.
package heap

import (
	"cmp"
	"slices"

	"commlens/profiler/format"
)

// Heap follows a pool's blocks. The zero value is an empty pool.
type Heap struct {
	totals format.Heap
	sites  map[int]*format.HeapSite
	blocks map[uint64]block
}

type block struct {
	site  *format.HeapSite
	bytes uint64
}

// Allocate notes a request for bytes that returned address, or 0. For a
// reallocation, old is the block that it replaces, which a failure leaves alone.
func (h *Heap) Allocate(site int, address, old, bytes uint64) {
	if address == 0 && bytes > 0 {
		h.totals.Failed++
		return
	}
	h.Free(old)
	if address == 0 {
		return
	}
	if h.sites == nil {
		h.sites, h.blocks = map[int]*format.HeapSite{}, map[uint64]block{}
	}
	owner := h.sites[site]
	if owner == nil {
		owner = &format.HeapSite{Site: site}
		h.sites[site] = owner
	}
	h.Free(address) // a block that went unseen
	h.blocks[address] = block{owner, bytes}

	owner.Allocations++
	owner.Bytes += bytes
	owner.LiveBytes += bytes
	owner.PeakBytes = max(owner.PeakBytes, owner.LiveBytes)
	h.totals.Allocations++
	h.totals.LiveBytes += bytes
	h.totals.PeakBytes = max(h.totals.PeakBytes, h.totals.LiveBytes)
}

// Free notes that the block at address is gone.
func (h *Heap) Free(address uint64) {
	freed, ok := h.blocks[address]
	if !ok {
		return
	}
	delete(h.blocks, address)
	freed.site.LiveBytes -= freed.bytes
	h.totals.LiveBytes -= freed.bytes
	h.totals.Frees++
}

// LiveBytes returns the bytes now allocated.
func (h *Heap) LiveBytes() uint64 { return h.totals.LiveBytes }

// Export returns the pool as the file holds it.
func (h *Heap) Export() format.Heap {
	out := h.totals
	for _, site := range h.sites {
		out.Sites = append(out.Sites, *site)
	}
	slices.SortFunc(out.Sites, func(a, b format.HeapSite) int { return cmp.Compare(a.Site, b.Site) })
	return out
}
