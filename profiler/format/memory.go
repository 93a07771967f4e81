package format

// Heap accounts for one pool of memory, in requested bytes.
type Heap struct {
	PeakBytes   uint64     `msgpack:"peak_bytes"`
	PeakNs      uint64     `msgpack:"peak_ns,omitempty"` // the moment that it was first reached
	LiveBytes   uint64     `msgpack:"live_bytes"`
	Allocations uint64     `msgpack:"allocations"`
	Frees       uint64     `msgpack:"frees"`
	Failed      uint64     `msgpack:"failed"`
	Sites       []HeapSite `msgpack:"sites"`

	Failures []HeapFailure `msgpack:"failures,omitempty"`
	BadFrees []BadFree     `msgpack:"bad_frees,omitempty"`

	// The rest is for the symmetric heap alone. Capacity is 0 if it is unknown.
	Capacity     uint64 `msgpack:"capacity,omitempty"`
	SizeVariable string `msgpack:"size_variable,omitempty"`
	// Extent runs from the lowest address that it gave out to the highest, so it
	// includes padding and holes.
	Extent uint64 `msgpack:"extent,omitempty"`
	// Steps holds the first of StepCount requests, which StepHash sums up.
	Steps     []HeapStep `msgpack:"steps,omitempty"`
	StepCount uint64     `msgpack:"step_count,omitempty"`
	StepHash  uint64     `msgpack:"step_hash,omitempty"`
}

// HeapSite accounts for the blocks that one site allocated.
type HeapSite struct {
	Site        int    `msgpack:"site"` // index into Sites
	Allocations uint64 `msgpack:"allocations"`
	Bytes       uint64 `msgpack:"bytes"`      // over all its allocations
	PeakBytes   uint64 `msgpack:"peak_bytes"` // the most that it held at once
	LiveBytes   uint64 `msgpack:"live_bytes"`
	LiveBlocks  uint64 `msgpack:"live_blocks,omitempty"`
	AtPeakBytes uint64 `msgpack:"at_peak_bytes,omitempty"` // what it held at the pool's peak
	MinBytes    uint64 `msgpack:"min_bytes,omitempty"`
	MaxBytes    uint64 `msgpack:"max_bytes,omitempty"`
	// The sum and the greatest of the lifetimes of its blocks that were freed.
	LifetimeNs uint64 `msgpack:"lifetime_ns,omitempty"`
	LongestNs  uint64 `msgpack:"longest_ns,omitempty"`
}

// HeapFailure is the first request of a site that failed.
type HeapFailure struct {
	Site      int          `msgpack:"site"`
	Bytes     uint64       `msgpack:"bytes"`
	AtNs      uint64       `msgpack:"at_ns"`
	LiveBytes uint64       `msgpack:"live_bytes"`
	Holders   []HeapHolder `msgpack:"holders"` // the sites that held most then
	// Count and MaxBytes cover all the site's failures.
	Count    uint64 `msgpack:"count"`
	MaxBytes uint64 `msgpack:"max_bytes"`
}

// HeapHolder is what a site held at some moment.
type HeapHolder struct {
	Site  int    `msgpack:"site"`
	Bytes uint64 `msgpack:"bytes"`
}

// BadFree counts the frees or reallocations, from one site, of an address that
// is no live block.
type BadFree struct {
	Site    int    `msgpack:"site"`
	FreedBy int    `msgpack:"freed_by"` // the site that had freed it, or None if unknown
	Count   uint64 `msgpack:"count"`
}

// HeapStep is one request, in terms that are the same on every PE.
type HeapStep struct {
	Site      int    `msgpack:"site"`
	Bytes     uint64 `msgpack:"bytes,omitempty"`
	Alignment uint64 `msgpack:"alignment,omitempty"`
	// Block is the step, from 1, that made the block that this one frees or
	// replaces; 0 for none.
	Block uint64 `msgpack:"block,omitempty"`
}

// Target is the one-sided traffic that this rank aimed at the blocks or windows
// of one site, at one static variable, or with neither at anything else.
type Target struct {
	Site     int     `msgpack:"site"`                              // or None
	Variable *Frame  `msgpack:"variable,omitempty" address:"data"` // its first byte
	Put      Traffic `msgpack:"put,omitempty"`
	Got      Traffic `msgpack:"got,omitempty"`
	Fetched  Traffic `msgpack:"fetched,omitempty"` // atomics that both give and obtain
}

// Holding is what some part of the runtime holds: now, at the whole runtime's
// peak, and at its own.
type Holding struct {
	Bytes       uint64 `msgpack:"bytes"`
	Blocks      uint64 `msgpack:"blocks"`
	AtPeakBytes uint64 `msgpack:"at_peak_bytes"`
	PeakBytes   uint64 `msgpack:"peak_bytes"`
	Allocations uint64 `msgpack:"allocations"`
}

// Runtime is what the MPI or OpenSHMEM library has allocated for itself, on
// entry to finalize or else when the profile was saved.
type Runtime struct {
	Total    Holding         `msgpack:"total"`
	Calls    []RuntimeCall   `msgpack:"calls"`
	Origins  []RuntimeOrigin `msgpack:"origins"`
	Types    []RuntimeType   `msgpack:"types"`
	Tree     []RuntimeNode   `msgpack:"tree"`
	Mappings []Mapping       `msgpack:"mappings"`
}

// RuntimeCall is what was allocated during one function.
type RuntimeCall struct {
	Function int     `msgpack:"function"` // or None, outside any call
	Held     Holding `msgpack:"held"`
}

// RuntimeOrigin is what one place in the runtime's code allocated.
type RuntimeOrigin struct {
	Frame    Frame   `msgpack:"frame"`
	Unloaded string  `msgpack:"unloaded,omitempty"` // its library, if that has gone
	Type     int     `msgpack:"type"`               // of all its live blocks, or None
	Held     Holding `msgpack:"held"`
}

// RuntimeType is the live objects of one class or annotation.
type RuntimeType struct {
	Name    string `msgpack:"name"`
	Bytes   uint64 `msgpack:"bytes"`
	Objects uint64 `msgpack:"objects"`
}

// RuntimeNode is the objects of one type that belong to those of its parent.
type RuntimeNode struct {
	Parent  int    `msgpack:"parent"` // an earlier node, or None
	Type    int    `msgpack:"type"`   // or None, for blocks without one
	Bytes   uint64 `msgpack:"bytes"`  // without its children's
	Objects uint64 `msgpack:"objects"`
}

// Mapping is the writable shared mappings whose names differ only in numbers.
type Mapping struct {
	Name  string `msgpack:"name"`
	Bytes uint64 `msgpack:"bytes"`
	Count uint64 `msgpack:"count"`
}

func (s *HeapSite) validate(v *validator) {
	v.index("a heap entry's site", s.Site, len(v.Sites))
}

func (f *HeapFailure) validate(v *validator) {
	v.index("a failure's site", f.Site, len(v.Sites))
}

func (h *HeapHolder) validate(v *validator) {
	v.index("a holder's site", h.Site, len(v.Sites))
}

func (b *BadFree) validate(v *validator) {
	v.index("a bad free's site", b.Site, len(v.Sites))
	v.optional("an earlier free's site", b.FreedBy, len(v.Sites))
}

func (s *HeapStep) validate(v *validator) {
	v.index("a step's site", s.Site, len(v.Sites))
}

func (t *Target) validate(v *validator) {
	v.optional("a target's site", t.Site, len(v.Sites))
	if t.Variable != nil {
		v.optional("a variable's module", t.Variable.Module, len(v.Modules))
	}
}

func (r *Runtime) validate(v *validator) {
	for i, node := range r.Tree {
		v.optional("a node's parent", node.Parent, i)
		v.optional("a node's type", node.Type, len(r.Types))
	}
}

func (c *RuntimeCall) validate(v *validator) {
	v.optional("a runtime call's function", c.Function, len(v.Functions))
}

func (o *RuntimeOrigin) validate(v *validator) {
	v.optional("an origin's module", o.Frame.Module, len(v.Modules))
	v.optional("an origin's type", o.Type, len(v.Runtime.Types))
}
