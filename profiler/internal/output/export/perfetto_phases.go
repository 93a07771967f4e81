package export

import (
	"cmp"
	"context"
	"fmt"

	"commlens/profiler/format"
	"commlens/profiler/internal/analysis/phases"
)

// phases adds a slice for each burst of a phase. The whole run is analysed, so
// that the ids are those of `commlens phases` whatever is selected.
func (w *perfettoWriter) phases() error {
	result, err := phases.Analyse(phases.FromTraces(w.traces, w.symbols), phases.Options{})
	if err != nil {
		return err
	}
	for burst, id := range result.Labelled() {
		begin, end := max(burst.Begin, w.Window.From, 0), min(burst.End, w.Window.To)
		if id == phases.Noise || begin >= end || !w.Ranks.Has(int(burst.Rank)) {
			continue
		}
		if w.err != nil || w.ctx.Err() != nil {
			break
		}
		name := "phases"
		if burst.Thread > 0 {
			name = fmt.Sprint("phases of thread ", burst.Thread)
		}
		track := w.track(trackKey{rank: int(burst.Rank), thread: format.None, name: name})
		w.start(sliceBegin, track)
		w.name("phase", fmt.Sprint("phase ", id))
		w.finish(begin)
		w.start(sliceEnd, track)
		w.finish(end)
	}
	return cmp.Or(w.err, context.Cause(w.ctx))
}
