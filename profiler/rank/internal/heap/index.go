package heap

import (
	"slices"
	"sort"
)

// index keeps blocks in the order of their addresses. It is cut into short
// runs, so that a change moves few of them.
type index struct{ runs [][]block }

const longestRun = 128

// find returns the place of the last block that begins at or before an address.
// The place in the run is -1 if there is none.
func (x *index) find(address uint64) (run, place int) {
	if len(x.runs) == 0 {
		return 0, -1
	}
	run = max(sort.Search(len(x.runs), func(i int) bool { return x.runs[i][0].address > address })-1, 0)
	blocks := x.runs[run]
	return run, sort.Search(len(blocks), func(i int) bool { return blocks[i].address > address }) - 1
}

// at returns the block that begins at an address, until the next change; or nil.
func (x *index) at(address uint64) *block {
	if run, place := x.find(address); place >= 0 && x.runs[run][place].address == address {
		return &x.runs[run][place]
	}
	return nil
}

// holding returns the block that an address lies in, or nil.
func (x *index) holding(address uint64) *block {
	if run, place := x.find(address); place >= 0 && address-x.runs[run][place].address < x.runs[run][place].bytes {
		return &x.runs[run][place]
	}
	return nil
}

func (x *index) insert(b block) {
	run, place := x.find(b.address)
	if len(x.runs) == 0 {
		x.runs = append(x.runs, nil)
	}
	blocks := slices.Insert(x.runs[run], place+1, b)
	if len(blocks) == longestRun {
		x.runs = slices.Insert(x.runs, run+1, slices.Clone(blocks[longestRun/2:]))
		blocks = blocks[:longestRun/2]
	}
	x.runs[run] = blocks
}

// remove takes out a block that is there.
func (x *index) remove(address uint64) {
	run, place := x.find(address)
	if x.runs[run] = slices.Delete(x.runs[run], place, place+1); len(x.runs[run]) == 0 {
		x.runs = slices.Delete(x.runs, run, run+1)
	}
}
