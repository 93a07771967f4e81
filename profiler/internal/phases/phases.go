package phases

import "errors"

// The features that have a meaning of their own.
const (
	duration     = "duration"
	instructions = "instructions"
	cycles       = "cycles"
	ipc          = "ipc"
	taskClock    = "task-clock"
)

// Options overrides the automatic choices. The zero value overrides none.
type Options struct{}

type table struct{}

// Analyse finds the phases of some bursts, such as those of FromTraces.
func Analyse(source *Source, options Options) (*Result, error) {
	return nil, errors.ErrUnsupported
}
