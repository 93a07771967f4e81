package heap

import (
	"maps"
	"slices"
	"sort"

	"commlens/profiler/format"
	"commlens/profiler/rank/event"
)

// traffic is indexed by the operation, from event.Put.
type traffic [3]format.Traffic

// Targets credits one-sided transfers to the block, variable or window that they
// are aimed at.
type Targets struct {
	Symmetric *Heap // nil until OpenSHMEM starts
	Windows   *Windows
	// Place turns an address in the program's code into a frame.
	Place func(address uint64) format.Frame

	bySite    [64]addressRange // what was last aimed at, by a hash of the caller
	recent    []addressRange   // by address: the few arrays that a program is working on
	statics   *statics         // nil until needed
	variables map[uint64]*traffic
	elsewhere traffic
}

const maxRecent = 64

type addressRange struct {
	start, bytes uint64
	traffic      *traffic
}

// Forget must follow each free of a symmetric block.
func (t *Targets) Forget() { t.bySite, t.recent = [64]addressRange{}, t.recent[:0] }

// Wanted reports whether there is anything to aim at.
func (t *Targets) Wanted() bool { return t.Symmetric != nil || t.Windows.count > 0 }

// Credit takes records of any transfer.
func (t *Targets) Credit(records []event.Event) {
	for done := 0; done < len(records); done++ {
		if done += t.creditRecent(records[done:]); done < len(records) {
			t.find(records[done].Request).add(&records[done])
		}
	}
}

func (t *traffic) add(e *event.Event) {
	t[e.Op-event.Put].Messages++
	t[e.Op-event.Put].Bytes += e.Bytes
}

// creditRecent returns at the first record that needs a search. It makes no
// call, and so keeps its state in registers.
func (t *Targets) creditRecent(records []event.Event) int {
	recent, windows := t.recent, t.Windows.count > 0
	for i := 0; i < len(records); i++ {
		e := &records[i]
		if uint8(e.Op-event.Put) >= uint8(len(traffic{})) || e.Peer < 0 {
			continue
		}
		if windows {
			if w := t.Windows.byHandle.Get(e.Object); w != nil {
				w.owner.traffic.add(e)
				continue
			}
		}
		last := &t.bySite[e.Caller*0x9e3779b97f4a7c15>>58]
		if address := e.Request; address-last.start >= last.bytes {
			at := 0
			for span := len(recent); span > 1; span -= span / 2 {
				if recent[at+span/2].start <= address {
					at += span / 2
				}
			}
			if at >= len(recent) || address-recent[at].start >= recent[at].bytes {
				return i
			}
			*last = recent[at]
		}
		last.traffic.add(e)
	}
	return len(records)
}

func (t *Targets) find(address uint64) *traffic {
	if t.Symmetric == nil {
		return &t.elsewhere
	}
	if b := t.Symmetric.blocks.holding(address); b != nil {
		return t.remember(addressRange{b.address, b.bytes, &b.owner.traffic})
	}
	if t.statics == nil {
		t.statics, t.variables = readStatics(t.Place), map[uint64]*traffic{}
	}
	v, ok := t.statics.holding(address)
	if !ok {
		return &t.elsewhere
	}
	if t.variables[v.start] == nil {
		t.variables[v.start] = new(traffic)
	}
	return t.remember(addressRange{v.start, v.bytes, t.variables[v.start]})
}

func (t *Targets) remember(s addressRange) *traffic {
	if len(t.recent) == maxRecent {
		t.recent = t.recent[:0]
	}
	at := sort.Search(len(t.recent), func(i int) bool { return t.recent[i].start > s.start })
	t.recent = slices.Insert(t.recent, at, s)
	return s.traffic
}

// Export returns the targets that have had traffic.
func (t *Targets) Export() (out []format.Target) {
	add := func(site int, variable *format.Frame, moved *traffic) {
		if *moved != (traffic{}) {
			out = append(out, format.Target{Site: site, Variable: variable, Put: moved[0], Got: moved[1], Fetched: moved[2]})
		}
	}
	owners := t.Windows.sorted()
	if t.Symmetric != nil {
		owners = append(owners, t.Symmetric.sorted()...)
	}
	for _, o := range owners {
		add(o.site, nil, &o.traffic)
	}
	for _, start := range slices.Sorted(maps.Keys(t.variables)) {
		add(format.None, &format.Frame{Module: t.statics.module, Address: start - t.statics.bias}, t.variables[start])
	}
	add(format.None, nil, &t.elsewhere)
	return out
}
