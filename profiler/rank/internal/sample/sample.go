// Package sample finds where a rank's threads compute. The kernel writes each thread's
// samples to a buffer, and the worker reads them when it drains the rings.
package sample

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"commlens/profiler/config"
	"commlens/profiler/format"
	"commlens/profiler/rank/event"
	"commlens/profiler/rank/internal/process"
	"commlens/profiler/rank/internal/unwind"
)

// Sampler samples the threads of this process.
type Sampler struct {
	ownCode  process.Span
	shared   *event.Process
	settings config.Sampling
	depth    int
	periodNs uint64
	unwinder unwind.Unwinder

	threads threads
	locked  lockedMemory
	table   table
	isLent  bool // the table is, to the result of Export
	latest  []format.LatestSample
	lost    uint64
	sampled bool   // some thread has had a buffer
	off     string // as in format.Sampling, once no thread can have one
	message string

	taken []Sample // these four are scratch
	bytes []byte
	calls []uint64
	stack []format.Frame
}

// Sample is one that has been collected. It is valid until Release.
type Sample struct {
	Thread      *Thread
	MonotonicNs uint64
	position    uint64 // in the thread's buffer
}

// New returns a sampler, which needs Start.
func New(shared *event.Process, settings config.Config) *Sampler {
	s := &Sampler{shared: shared, settings: settings.Sampling, depth: settings.Depth}
	s.periodNs = uint64(time.Second) / uint64(s.settings.Rate)
	s.table.limit = maxEntries
	if s.depth > 1 {
		s.table.limit = maxEntriesWithCallers
	}
	return s
}

// Collect returns the samples up to a moment, the oldest first.
func (s *Sampler) Collect(untilNs uint64) []Sample {
	s.taken = s.taken[:0]
	for _, t := range s.threads.live {
		if t.buffer == nil {
			continue
		}
		s.lost += t.buffer.read(untilNs, func(position, ns uint64) {
			s.taken = append(s.taken, Sample{t, ns, position})
			t.recent++
		})
	}
	slices.SortFunc(s.taken, func(a, b Sample) int { return cmp.Compare(a.MonotonicNs, b.MonotonicNs) })
	return s.taken
}

// Release gives the room of the collected samples back.
func (s *Sampler) Release() {
	for _, t := range s.threads.live {
		if t.buffer != nil {
			t.buffer.release()
		}
	}
}

// Communicating counts a sample that fell inside a communication call.
func (s *Sampler) Communicating(sample Sample) { s.threads.list[sample.Thread.Index].Communicating++ }

// Place says where in the program a thread was, as format.Samples does.
type Place struct {
	Region, After int
	AtNs          uint64
}

// Count counts any other sample. If it is one of computation, it returns its stack,
// which is never changed afterwards.
func (s *Sampler) Count(sample Sample, place Place, modules *process.Modules) []format.Frame {
	const latestKept = 16
	t := sample.Thread
	address, state := t.buffer.sample(sample.position, &s.bytes)
	s.stack = append(s.stack[:0], modules.SampledFrame(address+1))
	s.calls = s.unwinder.Callers(s.calls[:0], state, s.depth-1, modules)
	for _, caller := range s.calls {
		s.stack = append(s.stack, modules.SampledFrame(caller))
	}
	if s.isIdle(address, modules) {
		s.threads.list[t.Index].Idle++
		return nil
	}
	s.threads.list[t.Index].Computing++
	entry := format.Samples{Thread: t.Index, Stack: s.stack, Region: place.Region, After: place.After}
	stack := s.table.add(entry, place.AtNs, s.periodNs)
	if len(s.latest) == latestKept {
		s.latest = slices.Delete(s.latest, 0, 1)
	}
	s.latest = append(s.latest, format.LatestSample{Thread: t.Index, Stack: stack, AtNs: place.AtNs})
	return stack
}

// openMPRuntimes begin the file names of GCC's, LLVM's, Intel's, NVIDIA's and Cray's.
var openMPRuntimes = []string{"libgomp", "libomp.", "libomp-", "libiomp5", "libnvomp", "libcraymp"}

// isIdle reports whether the sample in s.stack did no work of the program's: it waited for
// other threads, or was in the profiler, before or after the part of a call that is timed.
func (s *Sampler) isIdle(address uint64, modules *process.Modules) bool {
	const yieldBytes = 16 // sched_yield, up to its return
	if address-s.shared.Yield < yieldBytes || s.ownCode.Holds(address) || slices.ContainsFunc(s.calls, s.ownCode.Holds) {
		return true
	}
	if s.stack[0].Module == format.NoModule {
		return false
	}
	name := filepath.Base(modules.List[s.stack[0].Module].Path)
	return slices.ContainsFunc(openMPRuntimes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// Forget drops what is known of the address space, after an unload.
func (s *Sampler) Forget() { s.unwinder.Forget() }

// Period returns the longest time, from a power of two, that the next drain may wait.
func (s *Sampler) Period(longest time.Duration) time.Duration {
	if s.off != "" {
		return longest
	}
	period := min(longest, s.threads.period())
	capacity := plainCapacity
	if s.hasStacks() {
		capacity = stackCapacity
	}
	for period > time.Duration(s.periodNs)*time.Duration(capacity)*4/5 {
		period /= 2
	}
	return period
}

func (s *Sampler) hasStacks() bool { return s.depth > 1 && !s.settings.Timer }

// Reclaim must come between Export and the next Count. It copies the table of samples only
// if the result of Export may still be in use.
func (s *Sampler) Reclaim(isInUse bool) {
	if s.isLent && isInUse {
		s.table.entries = append(make([]format.Samples, 0, cap(s.table.entries)), s.table.entries...)
	}
	s.isLent = false
}

// Export returns a result that borrows the table of samples, which is the largest part of most profiles.
func (s *Sampler) Export() *format.Sampling {
	s.isLent = true
	out := &format.Sampling{
		Message: s.message, PeriodNs: s.periodNs, Lost: s.lost, Merged: s.table.merged,
		Threads: slices.Clone(s.threads.list), Samples: s.table.entries, Latest: slices.Clone(s.latest),
	}
	switch {
	case !s.sampled && s.message != "":
		out.Off = cmp.Or(s.off, format.SamplingFailed)
		return out
	case s.settings.Timer:
		out.Source = format.SourceTimer
	default:
		out.Source = format.SourcePerf
	}
	s.threads.exportMissed(out)
	return out
}
