package track

import (
	"cmp"
	"slices"
	"unsafe"

	"commlens/profiler/format"
	"commlens/profiler/rank/event"
	"commlens/profiler/rank/internal/stats"
	"commlens/profiler/rank/internal/table"
)

// collective holds the totals of one function on one communicator.
type collective struct {
	function                      int
	count, ticks, given, obtained uint64
	roots                         []*root
	// steps has, for a rank, how many more bytes its blocks had than those of the rank
	// before it. So any number of consecutive ranks with equal blocks take two entries.
	steps table.Table[step]
}

type step struct {
	rank  int32
	bytes uint64
}

// root holds the calls that had one root, by the bit length of their size.
type root struct {
	rank  int32
	sizes []sizeClass
}

type sizeClass struct{ count, bytes uint64 }

func (c *collective) add(count, ticks, given, obtained uint64) {
	c.count += count
	c.ticks += ticks
	c.given += given
	c.obtained += obtained
}

func (c *collective) root(rank int32) *root {
	for _, r := range c.roots {
		if r.rank == rank || r.rank == format.AnyRank {
			return r
		}
	}
	if len(c.roots) == format.MaxRoots {
		rank = format.AnyRank
	}
	c.roots = append(c.roots, &root{rank: rank})
	return c.roots[len(c.roots)-1]
}

func (r *root) add(class int, count, bytes uint64) {
	if missing := class + 1 - len(r.sizes); missing > 0 {
		r.sizes = append(r.sizes, make([]sizeClass, missing)...)
	}
	r.sizes[class].count += count
	r.sizes[class].bytes += bytes
}

func (c *collective) step(rank int32, bytes uint64) {
	s := c.steps.Get(uint64(uint32(rank)))
	if s == nil {
		s = &step{rank: rank}
		*c.steps.Place(uint64(uint32(rank))) = s
	}
	s.bytes += bytes
}

// absorb adds the totals of a communicator that is freed.
func (c *collective) absorb(other *collective) {
	c.add(other.count, other.ticks, other.given, other.obtained)
	for _, r := range other.roots {
		for class, size := range r.sizes {
			c.root(r.rank).add(class, size.count, size.bytes)
		}
	}
	for s := range other.steps.All() {
		c.step(s.rank, s.bytes)
	}
}

func (c *collective) export(rate stats.Rate) format.Collective {
	out := format.Collective{
		Function: c.function, Count: c.count, TimeNs: rate.Ns(c.ticks), BytesSent: c.given, BytesReceived: c.obtained,
	}
	for _, r := range c.roots {
		for _, size := range r.sizes {
			if size.bytes > 0 {
				out.Sizes = append(out.Sizes, format.CollectiveSize{Root: int(r.rank), Count: size.count, Bytes: size.bytes})
			}
		}
	}
	var open format.Block
	for _, s := range slices.SortedFunc(c.steps.All(), func(a, b *step) int { return cmp.Compare(a.rank, b.rank) }) {
		if s.bytes == 0 {
			continue
		}
		if open.Bytes > 0 {
			open.Count = int(s.rank) - open.Rank
			out.Blocks = append(out.Blocks, open)
		}
		open.Rank, open.Bytes = int(s.rank), open.Bytes+s.bytes
	}
	return out
}

// collectives holds the totals of the few functions used on a communicator.
type collectives []*collective

func (c *collectives) of(function int) *collective {
	for _, totals := range *c {
		if totals.function == function {
			return totals
		}
	}
	*c = append(*c, &collective{function: function})
	return (*c)[len(*c)-1]
}

// together counts a collective.
func (t *Tracker) together(site *stats.Site, c *collective, root int32, ticks, given, obtained uint64, blocks []event.Block) {
	c.add(1, ticks, given, obtained)
	site.Exchange(&t.timeline.Now, given, obtained)
	size := max(given, obtained)
	c.root(root).add(stats.SizeClass(size), 1, size)
	for _, b := range blocks {
		if b.Use&event.BlockCounted != 0 && b.Rank >= 0 {
			c.step(b.Rank, bytesOf(b))
			c.step(b.Rank+b.Count, -bytesOf(b))
		}
	}
}

func bytesOf(b event.Block) uint64 { return uint64(b.High)<<32 | uint64(b.Low) }

// uneven takes a collective whose payload has its blocks.
func (t *Tracker) uneven(call Call, e *event.Event, payload []byte) {
	collective := *e
	collective.Op = event.Collective
	t.blocks = []event.Block{} // a rank may have no block at all
	if count := len(payload) / int(unsafe.Sizeof(event.Block{})); count > 0 {
		t.blocks = unsafe.Slice((*event.Block)(unsafe.Pointer(&payload[0])), count)
	}
	to := t.findRoute(call.Site, &collective)
	t.transfer(&to, &collective, call.Counted)
	t.blocks = nil
}

// traceBlocks adds blocks to the collective that was traced last, unless they are nil.
func (t *Tracker) traceBlocks(blocks []event.Block) {
	if blocks == nil {
		return
	}
	traced := &t.tracedBlocks
	traced.To, traced.From = traced.To[:0], traced.From[:0]
	for _, b := range blocks {
		list := &traced.To
		if b.Use&event.BlockObtained != 0 {
			list = &traced.From
		}
		*list = append(*list, format.Block{Rank: int(b.Rank), Count: int(b.Count), Bytes: bytesOf(b)})
	}
	t.trace.Blocks(traced)
}
