// Package exports holds the functions through which the C layer's worker thread enters
// Go. No other thread calls them.
package exports

import "C"

import (
	"fmt"
	"unsafe"

	"commlens/profiler/rank"
	"commlens/profiler/rank/event"
)

var self *rank.Rank

// stop tells the C layer to record no more.
const stop = -1

//export commlensStart
func commlensStart(process, own unsafe.Pointer) (result C.long) {
	defer contain(&result)
	self = rank.Start((*event.Process)(process), (*rank.Own)(own))
	return 0
}

//export commlensStep
func commlensStep() (sleepNs C.long) {
	defer contain(&sleepNs)
	return C.long(self.Step())
}

//export commlensStop
func commlensStop() {
	defer contain(new(C.long))
	self.Stop()
}

//export commlensFinalized
func commlensFinalized() C.int {
	if self.Finalized() {
		return 1
	}
	return 0
}

// contain keeps a panic from ending the job.
func contain(result *C.long) {
	if fault := recover(); fault != nil {
		*result = stop
		self.Fail(fmt.Sprint(fault))
	}
}
