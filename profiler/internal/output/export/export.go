// Package export writes a run in the formats of other tools.
package export

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"commlens/profiler/format"
	"commlens/profiler/internal/analysis/trace"
	"commlens/profiler/run"
	"commlens/profiler/symbol"
)

// Window is a stretch of the traces' common clock, in nanoseconds. It holds From,
// and not To.
type Window struct{ From, To int64 }

// WholeRun is the window that holds every moment.
var WholeRun = Window{math.MinInt64, math.MaxInt64}

func (w Window) holds(moment int64) bool { return w.From <= moment && moment < w.To }

// Options says what to export.
type Options struct {
	Format string
	Ranks  run.Selection
	Window Window
	// Table names the one CSV table to write, as a file; empty for a folder of all.
	Table string
	// Flops is how many of SimGrid's operations a second of computation stands for.
	Flops float64
	// NoPhases leaves the phases out of a Perfetto trace.
	NoPhases bool
}

// IsFolder reports whether the export is a folder, and not one file.
func (o Options) IsFolder() bool {
	f, _ := FindFormat(o.Format)
	return f.folder != nil && o.Table == ""
}

// Export is a run that is ready to be written.
type Export struct {
	Options
	// Coverage tells of the profiles that could not be read.
	Coverage run.Coverage
	// Notes has a sentence for each thing that the output lacks.
	Notes []string

	format  Format
	run     *run.Run
	symbols *symbol.Resolver
	traces  *trace.Traces // nil if the export uses none
	traced  []int         // the selected ranks that have a trace
	ctx     context.Context
}

// Open reads as much of a run as shows that it can be exported.
func Open(r *run.Run, symbols *symbol.Resolver, options Options) (*Export, error) {
	f, ok := FindFormat(options.Format)
	if !ok {
		return nil, fmt.Errorf("there is no format %q", options.Format)
	}
	e := &Export{Options: options, format: f, run: r, symbols: symbols}
	if err := f.open(e); err != nil {
		return nil, err
	}
	return e, nil
}

func (e *Export) openTraces() error {
	traces, err := trace.Open(e.run)
	if err != nil {
		return err
	}
	for _, rank := range traces.Present() {
		if e.Ranks.Has(rank.Header.Rank) {
			e.traced = append(e.traced, rank.Header.Rank)
		}
	}
	if len(e.traced) == 0 {
		return fmt.Errorf("%s has no trace of the selected ranks; its ranks are 0 to %d", e.run.Dir, e.run.WorldSize-1)
	}
	e.traces = traces
	selected := func(ranks []int) []int {
		return slices.DeleteFunc(slices.Clone(ranks), func(rank int) bool { return !e.Ranks.Has(rank) })
	}
	c := traces.Coverage
	c.Missing, c.Cut, c.AtLimit = selected(c.Missing), selected(c.Cut), selected(c.AtLimit)
	e.Notes = append(e.Notes, c.Notes()...)
	for _, file := range c.BadFiles {
		if e.Ranks.Has(file.Rank) {
			e.note("%s: %s.", file.Path, file.Reason)
		}
	}
	return nil
}

// Write writes the export to a path, or leaves the path as it was.
func (e *Export) Write(ctx context.Context, path string) error {
	if !e.IsFolder() {
		return ToFile(path, func(out io.Writer) error { return e.Stream(ctx, out) })
	}
	e.until(ctx)
	return toFolder(path, e.Format, e.format.anchor, func(staging string) error {
		return e.format.folder(e, staging, path)
	})
}

// Stream writes an export that is one file.
func (e *Export) Stream(ctx context.Context, out io.Writer) error {
	e.until(ctx)
	if e.IsFolder() {
		return fmt.Errorf("the format %q is not one file", e.Format)
	}
	buffer := bufio.NewWriterSize(out, 1<<16)
	if err := e.format.file(e, buffer); err != nil {
		return err
	}
	return buffer.Flush()
}

func (e *Export) until(ctx context.Context) { e.ctx, e.run = ctx, e.run.Until(ctx) }

func (e *Export) note(message string, arguments ...any) {
	if text := fmt.Sprintf(message, arguments...); !slices.Contains(e.Notes, text) {
		e.Notes = append(e.Notes, text)
	}
}

// hasStopped reports whether a rank's trace is missing, or has ended early by a moment.
func (e *Export) hasStopped(rank int, at int64) bool {
	r := e.traces.Ranks[rank]
	return r == nil || r.End != format.TraceComplete && at > r.Finish()
}

// errEnough ends a stream of events early.
var errEnough = errors.New("no more events are needed")

// eachEvent visits the events of all ranks, until visit returns an error.
func (e *Export) eachEvent(visit func(trace.Event) error) error {
	const betweenChecks = 1 << 12
	count := 0
	_, err := e.traces.Each(func(event trace.Event) error {
		count++
		if count%betweenChecks == 0 && e.ctx.Err() != nil {
			return context.Cause(e.ctx)
		}
		return visit(event)
	})
	if err == nil || errors.Is(err, errEnough) {
		return context.Cause(e.ctx)
	}
	return err
}
