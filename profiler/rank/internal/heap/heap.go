// Package heap accounts for memory in requested bytes: pools such as the
// symmetric heap, the traffic aimed at them, and the runtime's own allocations.
package heap

import (
	"cmp"
	"maps"
	"slices"

	"commlens/profiler/format"
)

const (
	maxSteps   = 256  // that a profile lists
	maxHolders = 8    // of a failure
	maxFreed   = 4096 // addresses kept, to tell a second free from a stray one
)

// Request is one call that allocates, reallocates or frees.
type Request struct {
	Site             int
	Tick             uint64
	Old              uint64 // the address to free or replace, or 0
	Bytes, Alignment uint64
	Address          uint64 // what it returned, or 0
}

// Heap follows a pool's blocks. The zero value is an empty pool.
type Heap struct {
	ledger   ledger
	peakTick uint64
	owners   map[int]*owner
	blocks   index
	lowest   uint64 // address ever given out; 0 before the first
	highest  uint64

	freedBy  map[uint64]int
	failures []format.HeapFailure // with ticks for AtNs
	badFrees []format.BadFree

	steps               []format.HeapStep
	stepCount, stepHash uint64
}

// owner is the blocks of one site.
type owner struct {
	account
	site                    int
	bytes, least, most      uint64
	lifeTicks, longestTicks float64 // a sum of lifetimes can outgrow an integer
	traffic                 traffic
}

type block struct {
	address, bytes uint64
	tick, step     uint64
	owner          *owner
}

// Apply takes a request, and returns the bytes that it freed. A reallocation
// that fails leaves the old block alone, and one to no bytes frees it.
func (h *Heap) Apply(r Request) (freed uint64) {
	old := h.blocks.at(r.Old)
	if r.Old != 0 || r.Bytes != 0 || r.Address != 0 {
		h.noteStep(r, old)
	}
	if bad, ok := h.Check(r.Site, r.Old); !ok {
		h.badFrees = AddBadFree(h.badFrees, bad)
	}
	if r.Address == 0 && r.Bytes > 0 {
		h.fail(r)
		return 0
	}
	if old != nil {
		freed = h.free(*old, r)
	}
	if r.Address != 0 {
		if unseen := h.blocks.at(r.Address); unseen != nil {
			freed += h.free(*unseen, r)
		}
		h.allocate(r)
	}
	return freed
}

// Check reports whether a site may free an address, and if not, what is wrong.
func (h *Heap) Check(site int, address uint64) (format.BadFree, bool) {
	if address == 0 || h.blocks.at(address) != nil {
		return format.BadFree{}, true
	}
	bad := format.BadFree{Site: site, FreedBy: format.None, Count: 1}
	if earlier, ok := h.freedBy[address]; ok {
		bad.FreedBy = earlier
	}
	return bad, false
}

// AddBadFree counts one more bad free in a list.
func AddBadFree(list []format.BadFree, bad format.BadFree) []format.BadFree {
	for i := range list {
		if list[i].Site == bad.Site && list[i].FreedBy == bad.FreedBy {
			list[i].Count++
			return list
		}
	}
	return append(list, bad)
}

func (h *Heap) noteStep(r Request, old *block) {
	step := format.HeapStep{Site: r.Site, Bytes: r.Bytes, Alignment: r.Alignment}
	if old != nil {
		step.Block = old.step
	}
	for _, word := range [...]uint64{step.Bytes, step.Alignment, step.Block} {
		h.stepHash = (h.stepHash + word + 1) * 0x9e3779b97f4a7c15
		h.stepHash ^= h.stepHash >> 29
	}
	if h.stepCount++; h.stepCount <= maxSteps {
		h.steps = append(h.steps, step)
	}
}

func (h *Heap) allocate(r Request) {
	if h.owners == nil {
		h.owners, h.freedBy = map[int]*owner{}, map[uint64]int{}
	}
	o := h.owners[r.Site]
	if o == nil {
		o = &owner{site: r.Site, least: r.Bytes}
		h.owners[r.Site] = o
	}
	o.bytes, o.least, o.most = o.bytes+r.Bytes, min(o.least, r.Bytes), max(o.most, r.Bytes)
	if h.ledger.add(r.Bytes, &o.account) {
		h.peakTick = r.Tick
	}
	h.blocks.insert(block{r.Address, r.Bytes, r.Tick, h.stepCount, o})
	h.lowest, h.highest = min(cmp.Or(h.lowest, r.Address), r.Address), max(h.highest, r.Address+r.Bytes)
}

func (h *Heap) free(b block, r Request) uint64 {
	h.blocks.remove(b.address)
	h.ledger.remove(b.bytes, &b.owner.account)
	life := float64(max(r.Tick, b.tick) - b.tick)
	b.owner.lifeTicks, b.owner.longestTicks = b.owner.lifeTicks+life, max(b.owner.longestTicks, life)
	if len(h.freedBy) == maxFreed {
		clear(h.freedBy)
	}
	h.freedBy[b.address] = r.Site
	return b.bytes
}

func (h *Heap) fail(r Request) {
	for i := range h.failures {
		if known := &h.failures[i]; known.Site == r.Site {
			known.Count, known.MaxBytes = known.Count+1, max(known.MaxBytes, r.Bytes)
			return
		}
	}
	var holders []format.HeapHolder
	for _, o := range h.sorted() {
		if o.Bytes > 0 {
			holders = append(holders, format.HeapHolder{Site: o.site, Bytes: o.Bytes})
		}
	}
	slices.SortStableFunc(holders, func(a, b format.HeapHolder) int { return cmp.Compare(b.Bytes, a.Bytes) })
	h.failures = append(h.failures, format.HeapFailure{
		Site: r.Site, Bytes: r.Bytes, AtNs: r.Tick, LiveBytes: h.ledger.Bytes,
		Holders: holders[:min(len(holders), maxHolders)], Count: 1, MaxBytes: r.Bytes,
	})
}

func (h *Heap) sorted() []*owner {
	return slices.SortedFunc(maps.Values(h.owners), func(a, b *owner) int { return a.site - b.site })
}

// LiveBytes returns the bytes now allocated.
func (h *Heap) LiveBytes() uint64 { return h.ledger.Bytes }

// Clock converts ticks.
type Clock struct {
	Start     uint64 // the tick of moment 0
	NsPerTick float64
}

func (c Clock) ns(ticks float64) uint64   { return uint64(min(ticks*c.NsPerTick, 1<<63)) }
func (c Clock) moment(tick uint64) uint64 { return c.ns(float64(max(tick, c.Start) - c.Start)) }

// Export returns the pool as the file holds it.
func (h *Heap) Export(clock Clock) format.Heap {
	total := h.ledger.Holding
	out := format.Heap{
		PeakBytes: total.PeakBytes, PeakNs: clock.moment(h.peakTick), LiveBytes: total.Bytes,
		Allocations: total.Allocations, Frees: total.Allocations - total.Blocks, BadFrees: slices.Clone(h.badFrees),
	}
	for _, o := range h.sorted() {
		held := o.holding(&h.ledger)
		out.Sites = append(out.Sites, format.HeapSite{
			Site: o.site, Allocations: held.Allocations, Bytes: o.bytes, PeakBytes: held.PeakBytes,
			LiveBytes: held.Bytes, LiveBlocks: held.Blocks, AtPeakBytes: held.AtPeakBytes, MinBytes: o.least, MaxBytes: o.most,
			LifetimeNs: clock.ns(o.lifeTicks), LongestNs: clock.ns(o.longestTicks),
		})
	}
	for _, failure := range h.failures {
		failure.AtNs = clock.moment(failure.AtNs)
		out.Failures, out.Failed = append(out.Failures, failure), out.Failed+failure.Count
	}
	return out
}

// ExportSymmetric adds to Export what matters only in the symmetric heap.
func (h *Heap) ExportSymmetric(clock Clock) format.Heap {
	out := h.Export(clock)
	out.Extent, out.Steps, out.StepCount, out.StepHash = h.highest-h.lowest, slices.Clone(h.steps), h.stepCount, h.stepHash
	return out
}
