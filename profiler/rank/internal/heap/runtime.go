package heap

import (
	"fmt"
	"maps"
	"slices"

	"commlens/profiler/format"
	"commlens/profiler/rank/event"
	"commlens/profiler/rank/internal/table"
)

// maxScopes bounds the distinct nestings of annotations. Beyond it, a new one
// counts as the one around it.
const maxScopes = 4096

// Runtime follows the log of the runtime's own allocations.
type Runtime struct {
	// Warn hears of each stop that matches no start.
	Warn func(message string)

	ledger   ledger
	blocks   map[uint64]runtimeBlock
	serial   uint64 // numbers blocks and annotations in the order of their making
	origins  []*origin
	byCaller table.Table[origin]
	calls    table.Table[callAccount]

	text    []byte
	scopes  []scope // entry 0 is none
	byScope map[scope]int32
	open    map[uint64][]openScope  // by thread
	moving  map[uint64]runtimeBlock // by thread: what its latest realloc freed
}

type runtimeBlock struct {
	bytes, serial uint64
	object        uint64 // the serial of its annotation
	origin, scope int32
	function      uint16
}

type origin struct {
	account
	index    int32
	caller   uint64
	unloaded string
}

type callAccount struct {
	account
	function uint16
}

type scope struct {
	parent int32
	name   string
}

type openScope struct {
	scope  int32
	name   string
	serial uint64
}

// NewRuntime returns an account with no blocks.
func NewRuntime(warn func(string)) *Runtime {
	return &Runtime{
		Warn: warn, blocks: map[uint64]runtimeBlock{}, scopes: []scope{{}}, byScope: map[scope]int32{},
		open: map[uint64][]openScope{}, moving: map[uint64]runtimeBlock{},
	}
}

// LiveBytes returns the bytes now allocated.
func (r *Runtime) LiveBytes() uint64 { return r.ledger.Bytes }

// Apply takes a record of the log.
func (r *Runtime) Apply(e *event.Event) {
	thread := e.Detail
	switch e.Op {
	case event.Data:
		r.text = append(r.text, e.Payload()...)
		return
	case event.Allocate:
		r.serial++
		b := runtimeBlock{bytes: e.Bytes, serial: r.serial, origin: r.origin(e.Caller).index, function: e.Function}
		if open := r.open[thread]; len(open) > 0 {
			b.scope, b.object = open[len(open)-1].scope, open[len(open)-1].serial
		}
		r.add(e.Object, b)
	case event.Free:
		r.remove(e.Object)
	case event.Move:
		if b, ok := r.remove(e.Object); ok {
			r.moving[thread] = b
		}
	case event.Stay:
		if b, ok := r.moving[thread]; ok {
			r.add(e.Object, b)
		}
	case event.RegionBegin:
		r.start(thread, string(r.text))
	case event.RegionEnd:
		r.stop(thread, string(r.text))
	case event.Unload:
		for _, o := range r.origins {
			if o.unloaded == "" && o.caller-e.Object < e.Bytes {
				o.unloaded, *r.byCaller.Place(o.caller) = string(r.text), nil
			}
		}
	}
	r.text = r.text[:0]
}

func (r *Runtime) origin(caller uint64) *origin {
	place := r.byCaller.Place(caller)
	if *place == nil {
		*place = &origin{index: int32(len(r.origins)), caller: caller}
		r.origins = append(r.origins, *place)
	}
	return *place
}

func (r *Runtime) add(address uint64, b runtimeBlock) {
	r.remove(address) // one whose free went unseen
	call := r.calls.Place(uint64(b.function))
	if *call == nil {
		*call = &callAccount{function: b.function}
	}
	r.blocks[address] = b
	r.ledger.add(b.bytes, &r.origins[b.origin].account, &(*call).account)
}

func (r *Runtime) remove(address uint64) (runtimeBlock, bool) {
	b, ok := r.blocks[address]
	if ok {
		delete(r.blocks, address)
		r.ledger.remove(b.bytes, &r.origins[b.origin].account, &r.calls.Get(uint64(b.function)).account)
	}
	return b, ok
}

func (r *Runtime) start(thread uint64, name string) {
	open, key := r.open[thread], scope{name: name}
	if len(open) > 0 {
		key.parent = open[len(open)-1].scope
	}
	number, known := r.byScope[key]
	if !known {
		if number = key.parent; len(r.scopes) < maxScopes {
			number = int32(len(r.scopes))
			r.scopes, r.byScope[key] = append(r.scopes, key), number
		}
	}
	r.serial++
	r.open[thread] = append(open, openScope{number, name, r.serial})
}

func (r *Runtime) stop(thread uint64, name string) {
	open := r.open[thread]
	if len(open) == 0 {
		r.Warn(fmt.Sprintf("commlens_memory_stop(%q) has no start.", name))
		return
	}
	if started := open[len(open)-1].name; started != name {
		r.Warn(fmt.Sprintf("commlens_memory_stop(%q) does not match the open start, %q, which it closed.", name, started))
	}
	r.open[thread] = open[:len(open)-1]
}

// Export takes a census of the live blocks. Place turns a return address into a
// frame, and function an Event.Function into the profile's number.
func (r *Runtime) Export(place func(uint64) format.Frame, function func(uint16) int) *format.Runtime {
	space := openSpace(self)
	defer space.close()
	c := takeCensus(space, slices.Sorted(maps.Keys(r.blocks)), r)
	out := &format.Runtime{Total: r.ledger.Holding, Types: c.types, Tree: c.tree, Mappings: space.shared}
	for _, call := range slices.SortedFunc(r.calls.All(), func(a, b *callAccount) int { return int(a.function) - int(b.function) }) {
		entry := format.RuntimeCall{Function: format.None, Held: call.holding(&r.ledger)}
		if call.function != event.NoFunction {
			entry.Function = function(call.function)
		}
		out.Calls = append(out.Calls, entry)
	}
	for i, o := range r.origins {
		entry := format.RuntimeOrigin{
			Frame: format.Frame{Module: format.NoModule}, Unloaded: o.unloaded, Type: c.originTypes[i], Held: o.holding(&r.ledger),
		}
		// Most of init's thousands hold a few bytes for a moment.
		const notable = 4096
		if entry.Held.Blocks == 0 && entry.Held.AtPeakBytes == 0 && entry.Held.PeakBytes < notable {
			continue
		}
		if o.unloaded == "" {
			entry.Frame = place(o.caller)
		}
		out.Origins = append(out.Origins, entry)
	}
	return out
}
