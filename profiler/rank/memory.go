package rank

import (
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"

	"commlens/profiler/format"
	"commlens/profiler/rank/event"
	"commlens/profiler/rank/internal/heap"
	"commlens/profiler/rank/internal/stats"
)

// memory is the recorder's account of allocations.
type memory struct {
	symmetric, allocMem heap.Heap
	windows             heap.Windows
	targets             heap.Targets
	capacity            uint64
	sizeVariable        string

	// A call has a site in each region, and one account in all of them.
	firstSite map[*stats.Site]int
	byPlace   map[string]int

	freeing []format.BadFree // in flight at the latest export
	runtime *runtimeMemory   // nil unless it is tracked
}

func (r *recorder) startMemory() {
	m := &r.memory
	m.firstSite, m.byPlace = map[*stats.Site]int{}, map[string]int{}
	m.targets.Windows, m.targets.Place = &m.windows, r.sites.modules.Frame
}

func (m *memory) siteIndex(site *stats.Site) int {
	index, ok := m.firstSite[site]
	if !ok {
		place := fmt.Sprint(site.Function, site.Stack)
		if index, ok = m.byPlace[place]; !ok {
			index, m.byPlace[place] = site.Index, site.Index
		}
		m.firstSite[site] = index
	}
	return index
}

// applyMemory takes a record if it is only about memory, and reports whether it was.
func (r *recorder) applyMemory(t *thread, e *event.Event, payload []byte) bool {
	m := &r.memory
	request := func() heap.Request { return heap.Request{Site: m.siteIndex(t.call.Site), Tick: e.Exit} }
	switch e.Op {
	case event.Allocate, event.Free:
		r.applyToPool(t, e, request())
	case event.HeapSize:
		name, value, _ := strings.Cut(string(payload), "=")
		if m.sizeVariable, m.capacity = name, e.Bytes; e.Bytes == 0 {
			m.capacity = parseHeapSize(value)
		}
		m.targets.Symmetric = &m.symmetric
	case event.Expose:
		exposed := request()
		exposed.Bytes = e.Bytes
		m.windows.Expose(e.Object, e.Request, exposed)
		r.traceMPI(t, format.PartAllocate, e.Bytes)
	case event.Withdraw:
		r.traceMPI(t, format.PartFree, m.windows.Withdraw(e.Object, e.Request, request()))
	case event.Release:
		if freed, wasWindow := m.windows.Release(e.Object, request()); wasWindow {
			r.traceMPI(t, format.PartFree, freed)
		}
		return false
	default:
		return false
	}
	return true
}

func (m *memory) pool(e *event.Event) *heap.Heap {
	if format.Pool(e.Peer) == format.PoolMPI {
		return &m.allocMem
	}
	return &m.symmetric
}

// freedBy returns the address that an Allocate or a Free gives back, or 0.
func freedBy(e *event.Event) uint64 {
	if e.Op == event.Free {
		return e.Object
	}
	return e.Request
}

func (r *recorder) applyToPool(t *thread, e *event.Event, request heap.Request) {
	m, pool := &r.memory, r.memory.pool(e)
	if request.Old = freedBy(e); e.Op == event.Allocate {
		request.Address, request.Bytes, request.Alignment = e.Object, e.Bytes, e.Detail
	}
	before := pool.LiveBytes()
	freed, others := pool.Apply(request), uint64(0)
	if pool == &m.allocMem {
		others = m.windows.LiveBytes()
	} else if r.timeline.SetHeap(pool.LiveBytes()); freed > 0 {
		m.targets.Forget()
	}
	if freed > 0 {
		r.trace.allocation(t, format.PartFree, format.Pool(e.Peer), freed, others+before-freed)
	}
	if request.Address != 0 {
		r.trace.allocation(t, format.PartAllocate, format.Pool(e.Peer), e.Bytes, others+pool.LiveBytes())
	}
}

func (r *recorder) traceMPI(t *thread, kind format.PartKind, bytes uint64) {
	if bytes > 0 {
		r.trace.allocation(t, kind, format.PoolMPI, bytes, r.memory.allocMem.LiveBytes()+r.memory.windows.LiveBytes())
	}
}

// parseHeapSize reads a size as OpenSHMEM spells it: a number, then perhaps K,
// M, G or T, then anything. It returns 0 for any other text.
func parseHeapSize(text string) uint64 {
	text = strings.TrimSpace(text)
	suffix := strings.TrimLeft(text, "0123456789.")
	size, err := strconv.ParseFloat(text[:len(text)-len(suffix)], 64)
	power := 0
	if suffix != "" {
		power = strings.IndexByte("kmgt", suffix[0]|' ') + 1
	}
	if err != nil || suffix != "" && power == 0 {
		return 0
	}
	return uint64(min(size*float64(uint64(1)<<(10*power)), 1<<62))
}

// noteTargets sees every record up to event.LastTransfer.
func (r *recorder) noteTargets(records []event.Event, counted bool) {
	if counted && r.memory.targets.Wanted() {
		r.memory.targets.Credit(records)
	}
}

// prepareMemory runs before an export, while sites and modules can still be added.
func (r *recorder) prepareMemory() {
	// A library often crashes in a bad free, which then never returns.
	m := &r.memory
	m.freeing = nil
	for _, t := range r.threads {
		seen := r.peek(t)
		if e := &seen.call; seen.site != nil && (e.Op == event.Free || e.Op == event.Allocate) && r.isCaughtUp() && m.pool(e) == &m.symmetric {
			if bad, ok := m.symmetric.Check(m.siteIndex(seen.site), freedBy(e)); !ok {
				m.freeing = append(m.freeing, bad)
			}
		}
	}
	r.takeCensus()
}

func (r *recorder) isCaughtUp() bool {
	for _, t := range r.threads {
		if t.next != atomic.LoadUint64(&t.ring.Head) {
			return false
		}
	}
	return true
}

func (r *recorder) exportMemory(p *format.Profile, rate stats.Rate) {
	m, clock := &r.memory, heap.Clock{Start: r.shared.Start.Ticks, NsPerTick: float64(rate)}
	p.Symmetric = m.symmetric.ExportSymmetric(clock)
	p.Symmetric.Capacity, p.Symmetric.SizeVariable = m.capacity, m.sizeVariable
	for _, bad := range m.freeing {
		p.Symmetric.BadFrees = heap.AddBadFree(p.Symmetric.BadFrees, bad)
	}
	ifUsed := func(pool format.Heap) *format.Heap {
		if pool.Allocations+pool.Failed == 0 && len(pool.BadFrees) == 0 {
			return nil
		}
		return &pool
	}
	p.AllocMem, p.Windows = ifUsed(m.allocMem.Export(clock)), ifUsed(m.windows.Export(clock))
	p.Targets = m.targets.Export()
	if m.runtime != nil {
		p.Runtime = m.runtime.census
	}
}
