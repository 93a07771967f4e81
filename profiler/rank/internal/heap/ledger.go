package heap

import "commlens/profiler/format"

// ledger is a total that several accounts share.
type ledger struct {
	format.Holding
	peaks uint64 // how often the total has set a new peak
}

// account is one part of a ledger. What it held at the ledger's peak is noted
// only when it next changes, so a new peak costs nothing.
type account struct {
	format.Holding
	peaks uint64 // the ledger's, when AtPeakBytes was noted
}

func (a *account) settle(l *ledger) {
	if a.peaks != l.peaks {
		a.peaks, a.AtPeakBytes = l.peaks, a.Bytes
	}
}

func (a *account) holding(l *ledger) format.Holding {
	a.settle(l)
	return a.Holding
}

func gain(h *format.Holding, bytes uint64) {
	h.Allocations++
	h.Blocks++
	h.Bytes += bytes
	h.PeakBytes = max(h.PeakBytes, h.Bytes)
}

// add enters a block in some accounts, and reports whether it set a new peak.
func (l *ledger) add(bytes uint64, accounts ...*account) bool {
	for _, a := range accounts {
		a.settle(l)
		gain(&a.Holding, bytes)
	}
	gain(&l.Holding, bytes)
	if l.Bytes <= l.AtPeakBytes {
		return false
	}
	l.AtPeakBytes = l.Bytes
	l.peaks++
	return true
}

func (l *ledger) remove(bytes uint64, accounts ...*account) {
	for _, a := range accounts {
		a.settle(l)
		a.Blocks--
		a.Bytes -= bytes
	}
	l.Blocks--
	l.Bytes -= bytes
}
