package rank

import (
	"slices"
	"strings"

	"commlens/profiler/rank/event"
	"commlens/profiler/rank/internal/stats"
)

// lifecycle follows init, finalize and MPI_Pcontrol, and keeps the wall clock.
// A rank can init more than once: with sessions, or with MPI and OpenSHMEM.
type lifecycle struct {
	// measuring is running with nothing to note at the next communication.
	measuring bool
	running   bool // the wall clock
	paused    bool
	finalized bool // no communication has followed the last finalize
	open      int  // inits not yet finalized
	// finalizing is the finalize that is in flight, since finalizingSince.
	finalizing      *stats.Site
	finalizingSince uint64

	since       uint64 // the tick up to which wall and idle are counted
	wall, idle  uint64 // idle is paused between init and finalize
	pausedSince uint64
	pausedTicks uint64 // of the pauses that have ended

	begin, initTicks, finalizeTicks uint64
	libraries                       []string
}

// reach brings the clocks up to a tick, after which the state may change.
func (l *lifecycle) reach(tick uint64) {
	passed := max(tick, l.since) - l.since
	if l.running {
		l.wall += passed
	} else if l.open > 0 && l.finalizing == nil {
		l.idle += passed
	}
	l.since += passed
}

// resume goes on from a tick, in the new state.
func (l *lifecycle) resume(tick uint64) {
	l.since = max(tick, l.since)
	l.running = l.open > 0 && l.finalizing == nil && !l.paused
	l.measuring = l.running && !l.finalized
}

func (l *lifecycle) communicate() {
	if l.finalized && l.open > 0 && l.finalizing == nil {
		l.finalized = false
		l.resume(l.since)
	}
}

func (l *lifecycle) init(e *event.Event, version string) {
	l.reach(e.Enter)
	l.open++
	l.finalized = false
	l.initTicks += e.Exit - e.Enter
	if l.begin == 0 {
		l.begin = e.Exit
	}
	version, _, _ = strings.Cut(version, "\n")
	if version = strings.Join(strings.Fields(version), " "); !slices.Contains(l.libraries, version) {
		l.libraries = append(l.libraries, version)
	}
	l.resume(e.Exit)
}

func (l *lifecycle) beginFinalize(e *event.Event, site *stats.Site) {
	l.reach(e.Enter)
	l.open = max(l.open-1, 0)
	l.finalized, l.finalizing, l.finalizingSince = true, site, e.Enter
	l.resume(e.Enter)
}

func (l *lifecycle) endFinalize(e *event.Event) {
	l.reach(e.Exit)
	l.finalizing = nil
	l.finalizeTicks += e.Exit - e.Enter
	l.resume(e.Exit)
}

// control takes MPI_Pcontrol. Other tools give negative levels other meanings.
func (l *lifecycle) control(e *event.Event) {
	pause := e.Peer == 0
	if e.Peer < 0 || pause == l.paused {
		return
	}
	l.reach(e.Exit)
	if l.paused = pause; pause {
		l.pausedSince = e.Exit
	} else {
		l.pausedTicks += max(e.Exit, l.pausedSince) - l.pausedSince
	}
	l.resume(e.Exit)
}

// unpaused maps a tick to a clock that stands still in pauses.
func (l *lifecycle) unpaused(tick uint64) uint64 {
	if l.paused {
		tick = l.pausedSince
	}
	return tick - l.pausedTicks
}
