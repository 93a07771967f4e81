package heap

// class is what Open MPI and PMIx keep about each of their object types. A
// descriptor begins with its name and its parent, and its eighth word is the
// size of an instance.
type class struct {
	name, root string
	bytes      uint64
}

// classes recognises objects by their pointer to a descriptor.
type classes struct {
	space *space
	known map[uint64]*class // nil for an address that holds none
}

// headers lists where an object has that pointer. Its count of references follows.
var headers = [...]struct {
	offset int
	root   string
}{
	{0, "opal_object_t"}, {8, "opal_object_t"}, // a debug build has a magic number first
	{0, "pmix_object_t"}, {40, "pmix_object_t"}, {48, "pmix_object_t"}, // since PMIx 4, a mutex
}

func (c *classes) at(address uint64, depth int) *class {
	const descriptorBytes, deepest = 64, 16
	if found, ok := c.known[address]; ok || address%8 != 0 || depth == deepest {
		return found
	}
	descriptor := c.space.readImage(address, descriptorBytes)
	if len(descriptor) < descriptorBytes {
		return nil
	}
	found := &class{name: c.space.identifier(order.Uint64(descriptor)), bytes: order.Uint64(descriptor[56:])}
	found.root = found.name
	if parent := order.Uint64(descriptor[8:]); parent != 0 && found.name != "" {
		if found.root = ""; c.at(parent, depth+1) != nil {
			found.root = c.known[parent].root
		}
	}
	if found.root == "" || found.bytes == 0 {
		found = nil
	}
	c.known[address] = found
	return found
}

// of returns the class of the objects that a block begins with, and how many
// there are in a row. The content may be only the first of its bytes.
func (c *classes) of(content []byte, bytes uint64) (found *class, objects uint64) {
	for _, header := range headers {
		if len(content) < header.offset+12 || header.offset == 8 && order.Uint64(content) != 0xdeafbeeddeafbeed {
			continue
		}
		pointer := order.Uint64(content[header.offset:])
		found := c.at(pointer, 0)
		// What an object leaves in memory that is used again has no references.
		if found == nil || found.root != header.root || found.bytes > bytes || int32(order.Uint32(content[header.offset+8:])) <= 0 {
			continue
		}
		if found.name == "opal_free_list_item_t" {
			if item, items := c.inChunk(content, found.bytes, header.offset); item != nil {
				return item, max(items, items*bytes/uint64(len(content)))
			}
		}
		for at := uint64(header.offset); at+8 <= uint64(len(content)) && order.Uint64(content[at:]) == pointer; at += found.bytes {
			objects++
		}
		if objects > 1 && (objects+1)*found.bytes > uint64(len(content)) { // an array, as far as it was read
			objects = bytes / found.bytes
		}
		return found, objects
	}
	return nil, 0
}

// inChunk returns the class of the items in a chunk of a free list, and counts
// them. They follow a header that is a plain item itself, and its padding.
func (c *classes) inChunk(content []byte, headerBytes uint64, offset int) (item *class, items uint64) {
	for at := headerBytes&^7 + uint64(offset); at+12 <= uint64(len(content)); at += 8 {
		found := c.at(order.Uint64(content[at:]), 0)
		if found != nil && found.root == "opal_object_t" && (item == nil || found == item) && int32(order.Uint32(content[at+8:])) > 0 {
			item, items = found, items+1
		}
	}
	return item, items
}
