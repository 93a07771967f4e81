// Package rank is what runs in a rank, on its worker thread: it drains the
// rings, keeps the totals, and saves snapshots and the final profile.
package rank

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"commlens/profiler/config"
	"commlens/profiler/format"
	"commlens/profiler/rank/event"
	"commlens/profiler/rank/internal/process"
	"commlens/profiler/rank/internal/sample"
)

// Rank is the profiler of one process.
type Rank struct {
	shared   *event.Process
	config   config.Config
	process  format.Process
	usage    *process.UsageMeter
	counters []string
	recorder *recorder
	sampler  *sample.Sampler // nil if sampling is off
	output   *output

	drains    drainPeriod
	snapshots snapshotTimer
	collector collector

	saved        format.End
	savedRecords uint64 // the recorder's count at that save
	endSavedNs   uint64 // when the last save that C asked for was done, on the monotonic clock
	owesSnapshot bool   // one came due while the disk was busy
	notesShown   int
	announced    bool
}

// Own says which parts of the process are the profiler's, as c/worker/worker.c fills it.
type Own struct {
	Code    process.Span // which may lie in the program's file
	Threads [1 + config.GoThreads]int32
}

// Start begins to profile. The application waits for it, so it touches no file
// outside /proc and /sys.
func Start(shared *event.Process, own *Own) *Rank {
	var pairs []string
	for i := 0; word(shared.Environ, i) != nil; i++ {
		pairs = append(pairs, unix.BytePtrToString(word(shared.Environ, i)))
	}
	env := process.NewEnvironment(pairs)
	settings, warnings := config.Parse(pairs)
	r := &Rank{shared: shared, config: settings, process: process.Describe(env, settings)}
	r.usage = process.StartUsageMeter(own.Threads[:])
	r.sampler = newSampler(shared, settings)
	if r.sampler != nil {
		r.sampler.Start(own.Code, own.Threads[:])
	}
	if settings.Trace {
		shared.Tracing = 1
	}
	copy(shared.Variables[:], strings.Join(settings.Variables, "\x00"))
	var warning string
	if r.counters, warning = chooseCounters(shared, settings); warning != "" {
		warnings = append(warnings, warning)
	}
	for _, warning := range warnings {
		r.sayOnce(warning)
	}

	folder := settings.Dir
	if !filepath.IsAbs(folder) {
		folder = filepath.Join(startDirectory(shared), folder)
	}
	rank, size := int(shared.Rank), int(shared.WorldSize)
	r.output = newOutput(folder, process.RunName(env, settings.Launch, size), rank, size, settings)

	r.drains = drainPeriod{period: longestPeriod, last: time.Duration(shared.Start.MonotonicNs)}
	r.snapshots.interval = settings.SnapshotInterval(size)
	r.snapshots.set(wallClock(), 0)
	return r
}

func wallClock() time.Duration { return time.Duration(time.Now().UnixNano()) }

func startDirectory(shared *event.Process) string {
	if shared.Directory != nil {
		return unix.BytePtrToString(shared.Directory)
	}
	folder, _ := os.Getwd() // if unknown too, the path stays relative
	return folder
}

// word returns an element of a C array of strings.
func word(array **byte, i int) *byte {
	if array == nil {
		return nil
	}
	return unsafe.Slice(array, i+1)[i]
}

// Step drains the rings and saves what is due. It returns how long the worker
// may sleep, if nothing wakes it.
func (r *Rank) Step() time.Duration {
	now := r.shared.Now
	if r.recorder == nil {
		// The clock's rate needs some time to have passed.
		const needed = 2 * time.Millisecond
		if passed := time.Duration(now.MonotonicNs - r.shared.Start.MonotonicNs); passed < needed && r.shared.Reason == event.NoSave {
			return needed - passed
		}
		r.recorder = newRecorder(r.shared)
		r.recorder.sampler = r.sampler
		if r.config.Trace {
			r.recorder.startTrace(&r.process, r.counters, r.config.TraceLimit, r.output)
		}
	}
	began := wallClock()
	wasIdle := r.output.isIdle() // before the drain hands it blocks of a trace
	if r.sampler != nil {
		r.sampler.Reclaim(!wasIdle)
	}
	r.drains.observe(time.Duration(now.MonotonicNs), r.recorder.drain(now.Ticks))
	r.recorder.updateSampler(r.shared.Reason != event.NoSave)
	r.showNotes()

	if r.shared.Reason != event.NoSave {
		r.saveEnd()
	}
	if r.snapshots.isDue(began) {
		r.snapshots.set(began, time.Duration(now.MonotonicNs-r.shared.Start.MonotonicNs))
		r.owesSnapshot = true
	}
	if r.owesSnapshot && wasIdle {
		r.owesSnapshot = false
		if r.recorder.life.open > 0 && !r.isEnding(now.MonotonicNs) {
			r.save(format.End{Kind: format.EndSnapshot})
		}
	}
	if r.shared.Reason == event.NoSave {
		r.collector.collect(began)
	}
	return r.untilNextStep()
}

func (r *Rank) untilNextStep() time.Duration {
	now := wallClock()
	period := r.drains.period
	if r.sampler != nil {
		period = r.sampler.Period(period)
	}
	next := nextMultiple(now, period)
	if r.recorder.life.open == 0 && r.saved.Kind == format.EndFinalize {
		next = nextMultiple(now, time.Minute) // only another init can follow
	}
	if r.snapshots.interval > 0 {
		next = min(next, r.snapshots.next)
	}
	return max(next-now, 0)
}

// isEnding reports whether a snapshot would hide how the rank is about to end.
// Only time tells that a rank has outlived a signal.
func (r *Rank) isEnding(nowNs uint64) bool {
	const outlived = uint64(2 * time.Second)
	if r.saved.Kind == format.EndSignal {
		return nowNs < r.endSavedNs+outlived
	}
	return r.saved.Kind == format.EndAbort || r.saved.Kind == format.EndExit
}

// Finalized reports whether the rank has ended its communication. One that is still
// inside finalize has not: it may be waiting there for ranks that have yet to save.
func (r *Rank) Finalized() bool {
	return r.saved.Kind == format.EndFinalize && r.recorder.life.finalizing == nil
}

// saveEnd saves for the reason that the C layer gives, unless an earlier save
// already tells better how the rank ended.
func (r *Rank) saveEnd() {
	life, code := &r.recorder.life, int(r.shared.Code)
	end := format.End{Kind: format.EndFinalize}
	switch reason := r.shared.Reason; {
	case r.saved.Kind == format.EndAbort:
		return
	case reason == event.SaveAbort:
		end = format.End{Kind: format.EndAbort, Code: code}
	case reason == event.SaveSignal && life.finalizing != nil:
		r.recorder.gaps.Add(format.Gap{Kind: format.GapSignalInFinalize,
			Message: fmt.Sprintf("%s arrived during finalize; the profile was complete by then.", unix.SignalName(unix.Signal(code)))})
		r.savedRecords = 0
	case reason == event.SaveSignal && life.open > 0:
		end = format.End{Kind: format.EndSignal, Code: code}
	case reason == event.SaveExit && !life.finalized:
		if r.saved.Kind == format.EndSignal {
			r.recorder.gaps.Add(format.Gap{Kind: "signal_before_exit",
				Message: fmt.Sprintf("The program caught %s before it exited.", unix.SignalName(unix.Signal(r.saved.Code)))})
		}
		end = format.End{Kind: format.EndExit, Code: code & 0xff} // all that the parent sees
	}
	if end != r.saved || r.recorder.records != r.savedRecords {
		r.save(end)
	}
	if folder, ok := r.output.wait(); ok && !r.announced && !r.config.Quiet {
		r.announced = true
		r.sayOnce("for this run's profile: commlens report " + shellWord(folder))
	}
	r.endSavedNs = process.MonotonicNs()
}

func (r *Rank) save(end format.End) {
	r.recorder.flushTrace(end)
	p := r.recorder.export(r.shared.Now)
	p.Sampling = r.recorder.exportSampling()
	p.Rank, p.WorldSize, p.End = int(r.shared.Rank), int(r.shared.WorldSize), end
	libraries := p.Process.Libraries
	p.Process = r.process
	p.Process.Libraries = libraries
	r.usage.Read(&p.Process)
	p.Times.StartUnixNs, p.Times.SnapshotNs = r.shared.StartUnixNs, uint64(r.snapshots.interval)
	p.Times.CostNs += process.ThreadNs() + r.output.costNs.Load()
	for _, note := range r.notes() {
		text, partial := strings.CutPrefix(note, "!")
		p.Gaps = append(p.Gaps, format.Gap{Kind: "interception", Count: 1, Message: text + ".", Partial: partial})
	}
	r.saved, r.savedRecords = end, r.recorder.records
	r.output.write(p, r.Finalized() && r.shared.Reason != event.SaveSignal)
}

func (r *Rank) notes() []string {
	text := string(r.shared.Notes[:atomic.LoadUint64(&r.shared.NotesLength)])
	return strings.FieldsFunc(text, func(c rune) bool { return c == '\n' })
}

func (r *Rank) showNotes() {
	if atomic.LoadUint64(&r.shared.NotesLength) == 0 {
		return
	}
	for _, note := range r.notes()[r.notesShown:] {
		r.notesShown++
		r.sayOnce(strings.TrimPrefix(note, "!"))
	}
}

// sayOnce prints what every rank would say.
func (r *Rank) sayOnce(text string) {
	if r.shared.Rank == 0 {
		say(text)
	}
}

// say prints a line on stderr. Every signal is blocked on Go's threads, so a
// broken pipe is only an error here, and there is nowhere to report it.
func say(text string) { _, _ = unix.Write(unix.Stderr, []byte("commlens: "+text+"\n")) }

// shellWord quotes a path so that it can be pasted into a shell.
func shellWord(path string) string {
	plain := func(c rune) bool { return c > '~' || c >= '+' && c <= ':' || c == '_' || c|' ' >= 'a' && c|' ' <= 'z' }
	if !strings.ContainsFunc(path, func(c rune) bool { return !plain(c) }) {
		return path
	}
	return "'" + strings.ReplaceAll(path, "'", `'\''`) + "'"
}

// Fail ends profiling after an internal error, and saves what there is, marked
// as partial. The rank may be nil.
func (r *Rank) Fail(reason string) {
	say("recording stops after an internal error, and the job goes on: " + reason)
	_ = guarded(func() error { // the state that failed once may fail again
		if r != nil && r.recorder != nil {
			r.recorder.gaps.Add(format.Gap{Kind: "internal_error", Partial: true,
				Message: "Recording stopped after an internal error: " + reason + "."})
			r.save(format.End{Kind: format.EndSnapshot})
			r.output.wait()
		}
		return nil
	})
}
