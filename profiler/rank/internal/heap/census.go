package heap

import (
	"cmp"
	"slices"

	"commlens/profiler/format"
)

const (
	readBytes = 128 << 10 // the most that is read of a block, and at once
	pageBytes = 4096
	deepest   = 8 // levels of the tree that pointers give
)

// census sorts the live blocks into types, and into a tree of who holds whom.
type census struct {
	types       []format.RuntimeType
	tree        []format.RuntimeNode
	originTypes []int

	runtime   *Runtime
	addresses []uint64
	entries   []entry // one for each address
	typeIndex map[string]int
	nodeIndex map[[2]int]int
}

type entry struct {
	runtimeBlock
	class   *class
	objects uint64
	// holder is the newest older block that points to this one, or None. Being
	// older keeps a pointer back to an owner from making a cycle.
	holder int
	// under is the node that the blocks which this one holds go under, or None.
	under int
}

func takeCensus(s *space, addresses []uint64, r *Runtime) *census {
	c := &census{
		runtime: r, addresses: addresses, entries: make([]entry, len(addresses)),
		typeIndex: map[string]int{}, nodeIndex: map[[2]int]int{},
	}
	for i, address := range addresses {
		c.entries[i] = entry{runtimeBlock: r.blocks[address], holder: format.None}
	}
	c.read(s)
	c.sort()
	return c
}

// read takes neighbouring blocks in one read, as long as every page in it holds
// a part of one.
func (c *census) read(s *space) {
	known, buffer := classes{s, map[uint64]*class{}}, make([]byte, readBytes)
	end := func(i int) uint64 { return c.addresses[i] + min(c.entries[i].bytes, readBytes) }
	for first, last := 0, 0; first < len(c.addresses); first = last + 1 {
		start := c.addresses[first]
		last = first
		for last+1 < len(c.addresses) && c.addresses[last+1]-end(last) < pageBytes && end(last+1)-start <= readBytes {
			last++
		}
		window := s.read(start, buffer[:end(last)-start])
		for i := first; i <= last && end(i)-start <= uint64(len(window)); i++ {
			content := window[c.addresses[i]-start : end(i)-start]
			c.entries[i].class, c.entries[i].objects = known.of(content, c.entries[i].bytes)
			c.follow(i, content)
		}
	}
}

func (c *census) follow(holder int, content []byte) {
	lowest, highest, serial := c.addresses[0], c.addresses[len(c.addresses)-1], c.entries[holder].serial
	for ; len(content) >= 8; content = content[8:] {
		word := order.Uint64(content)
		if word < lowest || word > highest || word%8 != 0 {
			continue
		}
		if i, ok := slices.BinarySearch(c.addresses, word); ok && serial < c.entries[i].serial {
			if held := &c.entries[i]; held.holder == format.None || c.entries[held.holder].serial < serial {
				held.holder = holder
			}
		}
	}
}

// sort goes from the oldest block to the newest, so that a holder is placed
// before what it holds.
func (c *census) sort() {
	const unseen = -2
	c.originTypes = slices.Repeat([]int{unseen}, len(c.runtime.origins))
	byAge := make([]*entry, len(c.entries))
	for i := range c.entries {
		byAge[i] = &c.entries[i]
	}
	slices.SortFunc(byAge, func(a, b *entry) int { return cmp.Compare(a.serial, b.serial) })
	annotated := map[uint64]bool{}
	for _, e := range byAge {
		node, objects := c.place(e), max(e.objects, 1)
		if e.scope != 0 && node == c.scopeNode(e.scope) {
			if annotated[e.object] {
				objects = 0
			}
			annotated[e.object] = true
		}
		kind := c.tree[node].Type
		c.tree[node].Bytes += e.bytes
		c.tree[node].Objects += objects
		if e.under = c.tree[node].Parent; kind != format.None {
			e.under = node
			c.types[kind].Bytes += e.bytes
			c.types[kind].Objects += objects
		}
		if known := &c.originTypes[e.origin]; *known == unseen {
			*known = kind
		} else if *known != kind {
			*known = format.None
		}
	}
	for i := range c.originTypes {
		c.originTypes[i] = max(c.originTypes[i], format.None)
	}
}

func (c *census) place(e *entry) int {
	if e.scope != 0 {
		node := c.scopeNode(e.scope)
		if e.class == nil || e.class.name == c.runtime.scopes[e.scope].name {
			return node
		}
		return c.node(node, c.typeOf(e.class.name))
	}
	parent := format.None
	if e.holder != format.None {
		// Open MPI and PMIx hold none of each other's objects: that pointer is stale.
		if holder := &c.entries[e.holder]; holder.class == nil || e.class == nil || holder.class.root == e.class.root {
			parent = holder.under
		}
	}
	if e.class == nil {
		return c.node(parent, format.None)
	}
	// Each item of a list points to the next, and they are siblings all the same.
	kind, depth := c.typeOf(e.class.name), 0
	for above := parent; above != format.None; above, depth = c.tree[above].Parent, depth+1 {
		if c.tree[above].Type == kind {
			return above
		}
	}
	if depth >= deepest {
		parent = c.tree[parent].Parent
	}
	return c.node(parent, kind)
}

func (c *census) scopeNode(number int32) int {
	if number == 0 {
		return format.None
	}
	s := c.runtime.scopes[number]
	return c.node(c.scopeNode(s.parent), c.typeOf(s.name))
}

func (c *census) typeOf(name string) int {
	if _, ok := c.typeIndex[name]; !ok {
		c.typeIndex[name], c.types = len(c.types), append(c.types, format.RuntimeType{Name: name})
	}
	return c.typeIndex[name]
}

func (c *census) node(parent, kind int) int {
	key := [2]int{parent, kind}
	if _, ok := c.nodeIndex[key]; !ok {
		c.nodeIndex[key], c.tree = len(c.tree), append(c.tree, format.RuntimeNode{Parent: parent, Type: kind})
	}
	return c.nodeIndex[key]
}
