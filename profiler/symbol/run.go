package symbol

import (
	"path/filepath"
	"slices"

	"commlens/profiler/run"
)

// ForRun returns a resolver for a run's addresses. It also knows what a pack has
// resolved, and searches the run's folder and the one above for binaries.
func ForRun(r *run.Run, options Options) *Resolver {
	// A run that has been copied often has its program beside it.
	options.Search = append(slices.Clone(options.Search), r.Dir, filepath.Join(r.Dir, ".."))
	options.Packed = r.Index().Modules
	return NewResolver(options)
}

// SourcesOf returns a finder of source files that also knows the lines in a pack.
func SourcesOf(r *run.Run, search []string) *Sources {
	return &Sources{Search: search, Packed: r.Index().Sources}
}
