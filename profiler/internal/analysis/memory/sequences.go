package memory

import (
	"fmt"
	"slices"

	"commlens/profiler/format"
	"commlens/profiler/internal/units"
	"commlens/profiler/run"
	"commlens/profiler/symbol"
)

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
	places []symbol.Place // of the steps
}

func (s *sequences) add(r rank) {
	heap := &r.Symmetric
	if heap.SizeVariable == "" { // no OpenSHMEM, or a profile without steps
		return
	}
	key := sequenceKey{heap.StepCount, heap.StepHash, r.End.Kind == format.EndFinalize}
	kind := s.kinds.at(key, sequence{sequenceKey: key, steps: heap.Steps})
	kind.ranks = append(kind.ranks, r.Rank)
	if len(kind.ranks) == 1 {
		for _, step := range heap.Steps {
			kind.places = append(kind.places, r.place(step.Site))
		}
	}
}

// findings compares each sequence with the commonest.
func (s *sequences) findings() (found []Finding) {
	const maxNamed = 4
	kinds := s.kinds.by(func(q sequence) uint64 { return uint64(len(q.ranks)) })
	for i := 1; i < len(kinds); i++ {
		usual, other := kinds[0], kinds[i]
		difference := usual.difference(other)
		switch {
		case difference == "":
		case len(found) < maxNamed:
			found = append(found, Finding{"asymmetric", other.ranks, fmt.Sprintf(
				"The symmetric allocations of %s differ from those of %s: %s.", run.NameRanks(other.ranks), run.NameRanks(usual.ranks), difference)})
		case len(found) == maxNamed:
			found = append(found, Finding{Kind: "asymmetric"})
			fallthrough
		default:
			rest := &found[maxNamed]
			rest.Ranks = append(rest.Ranks, other.ranks...)
		}
	}
	if len(found) > maxNamed {
		rest := &found[maxNamed]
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
