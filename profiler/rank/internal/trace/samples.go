package trace

import "commlens/profiler/format"

// Sample adds a sample that was taken at a tick.
func (r *Recorder) Sample(tick uint64, sample format.TraceSample) {
	if r.writer.Full() {
		r.Flush("")
	}
	sample.AtNs = r.clock.Moment(tick) * format.TraceUnitNs
	r.writer.Sample(sample)
}
