package rank

import "commlens/profiler/format"

// Stop saves what there is before the C layer stops recording, unless the last save
// already tells how the rank ended.
func (r *Rank) Stop() {
	if r.recorder != nil && !r.Finalized() && !r.isEnding(r.shared.Now.MonotonicNs) {
		r.save(format.End{Kind: format.EndSnapshot})
		r.output.wait()
	}
}
