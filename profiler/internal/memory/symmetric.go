package memory

import (
	"fmt"
	"slices"

	"commlens/profiler/format"
	"commlens/profiler/internal/run"
	"commlens/profiler/internal/units"
)

// Symmetric is the symmetric heap, and the size that it should have.
type Symmetric struct {
	Heap
	Capacity uint64 `json:"capacity_bytes"` // 0 if it is unknown
	// Used is the most of any PE, with padding and holes; Headroom is the rest.
	Used     uint64 `json:"used_bytes"`
	Headroom uint64 `json:"headroom_bytes"`
	// Setting is NAME=value for a heap of Needed bytes, in which all that was
	// asked for would fit; or empty.
	Needed   uint64     `json:"needed_bytes"`
	Setting  string     `json:"setting"`
	Timeline []Interval `json:"timeline"`
}

// Interval is the heap's highest use in a stretch of time.
type Interval struct {
	Start float64 `json:"start_s"`
	End   float64 `json:"end_s"`
	Bytes uint64  `json:"bytes"`
}

// fitting is what the most demanding PE had, and what it asked for.
type fitting struct {
	capacity, used, wanted uint64
	variable               string
}

// beyondAnyHeap is a size that only a wrong computation asks for.
const beyondAnyHeap = 1 << 50

func (f *fitting) add(heap *format.Heap) {
	used := heap.Extent
	if used < heap.PeakBytes || used > max(2*heap.Capacity, 1<<40) { // blocks from several segments
		used = heap.PeakBytes
	}
	wanted := used
	for _, failure := range heap.Failures {
		if failure.MaxBytes < beyondAnyHeap {
			wanted += failure.MaxBytes
		}
	}
	f.used, f.wanted = max(f.used, used), max(f.wanted, wanted)
	if heap.SizeVariable != "" && (f.variable == "" || heap.Capacity < f.capacity) {
		f.capacity, f.variable = heap.Capacity, heap.SizeVariable
	}
}

func describeSymmetric(p *pool, f fitting) Symmetric {
	s := Symmetric{Heap: p.describe(), Capacity: f.capacity, Used: f.used, Headroom: f.capacity - min(f.used, f.capacity), Timeline: []Interval{}}
	if f.variable != "" && s.Allocations+s.Failed > 0 {
		// A tenth more allows for another allocator's padding. Open MPI rounds to 2 MiB.
		const unit = 2 << 20
		s.Needed = max((f.wanted+f.wanted/10+unit-1)/unit*unit, unit)
		s.Setting = fmt.Sprintf("%s=%dM", f.variable, s.Needed>>20)
	}
	if timeline := p.fullest.Timeline; s.Allocations > 0 {
		bin := units.FromNs(timeline.BinNs)
		for i, bytes := range timeline.HeapBytes {
			s.Timeline = append(s.Timeline, Interval{float64(i) * bin, float64(i+1) * bin, bytes})
		}
	}
	return s
}

// sequences sorts the PEs by the requests that they made. OpenSHMEM requires the
// same of all.
type sequences struct {
	kinds rows[sequenceKey, sequence]
}

type sequenceKey struct {
	count, hash uint64
	finished    bool
}

type sequence struct {
	sequenceKey
	ranks  []int
	steps  []format.HeapStep
	places []Place // of the steps
}

func (s *sequences) add(r rank) {
	heap := &r.Symmetric
	if heap.SizeVariable == "" { // no OpenSHMEM, or a profile without steps
		return
	}
	key := sequenceKey{heap.StepCount, heap.StepHash, r.End.Kind == format.EndFinalize}
	kind := s.kinds.at(key, sequence{sequenceKey: key, steps: heap.Steps})
	if kind.ranks = append(kind.ranks, r.Rank); len(kind.ranks) == 1 {
		for _, step := range heap.Steps {
			kind.places = append(kind.places, r.place(step.Site))
		}
	}
}

// findings compares each sequence with the commonest.
func (s *sequences) findings() (found []Finding) {
	const mostNamed = 4
	kinds := s.kinds.by(func(q sequence) uint64 { return uint64(len(q.ranks)) })
	for i := 1; i < len(kinds); i++ {
		usual, other := kinds[0], kinds[i]
		difference := usual.difference(other)
		switch {
		case difference == "":
		case len(found) < mostNamed:
			found = append(found, Finding{"asymmetric", other.ranks, fmt.Sprintf(
				"The symmetric allocations of %s differ from those of %s: %s.", run.NameRanks(other.ranks), run.NameRanks(usual.ranks), difference)})
		case len(found) == mostNamed:
			found = append(found, Finding{Kind: "asymmetric"})
			fallthrough
		default:
			rest := &found[mostNamed]
			rest.Ranks = append(rest.Ranks, other.ranks...)
		}
	}
	if len(found) > mostNamed {
		rest := &found[mostNamed]
		slices.Sort(rest.Ranks)
		rest.Message = "The symmetric allocations of " + run.NameRanks(rest.Ranks) + " differ in yet other ways."
	}
	return found
}

// difference says where another sequence departs from this one, or is empty. One
// that has not finished may just be behind.
func (q sequence) difference(other sequence) string {
	for i := range min(len(q.steps), len(other.steps)) {
		if a, b := q.steps[i], other.steps[i]; a.Bytes != b.Bytes || a.Alignment != b.Alignment || a.Block != b.Block {
			return fmt.Sprintf("request %d is %s, and not %s", i+1, other.describe(i), q.describe(i))
		}
	}
	switch {
	case q.count == other.count && q.hash != other.hash:
		return fmt.Sprintf("somewhere after request %d", len(q.steps))
	case q.count < other.count && q.finished, other.count < q.count && other.finished:
		return fmt.Sprintf("%s, and not %d", units.Plural(other.count, "request"), q.count)
	}
	return ""
}

func (q sequence) describe(i int) string {
	step, text := q.steps[i], q.places[i].String()
	if step.Block != 0 {
		text += fmt.Sprintf(" of the block from request %d", step.Block)
	}
	if step.Bytes != 0 || step.Block == 0 {
		text += " for " + units.Plural(step.Bytes, "byte")
	}
	if step.Alignment != 0 {
		text += fmt.Sprintf(" aligned to %d", step.Alignment)
	}
	return text
}
