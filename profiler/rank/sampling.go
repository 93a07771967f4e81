package rank

import (
	"math"
	"slices"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"commlens/profiler/config"
	"commlens/profiler/format"
	"commlens/profiler/rank/event"
	"commlens/profiler/rank/internal/sample"
)

// newSampler returns nil if sampling is off.
func newSampler(shared *event.Process, settings config.Config) *sample.Sampler {
	switch {
	case settings.Sampling.Rate == 0:
		return nil
	case settings.Sampling.Timer:
		shared.WantsTimer = 1
	case config.CanTryPerf():
		shared.WantsPerf = 1
	default:
		shared.PerfKills = 1
	}
	return sample.New(shared, settings)
}

// takeSamples takes the samples up to a tick, each after the records that precede it.
// So the recorder knows the region and the last site of each, and whether a pause was on.
func (r *recorder) takeSamples(until uint64) {
	if r.sampler == nil {
		return
	}
	now, untilNs := r.shared.Now, uint64(math.MaxUint64)
	if until != math.MaxUint64 {
		untilNs = now.MonotonicNs
	}
	rate := rateAt(r.shared, now)
	for _, s := range r.sampler.Collect(untilNs) {
		tick := now.Ticks + uint64(int64(float64(int64(s.MonotonicNs-now.MonotonicNs))/float64(rate)))
		r.takeUntil(tick)
		if r.life.running {
			r.takeSample(s, tick)
		}
	}
	r.sampler.Release()
}

func (r *recorder) takeSample(s sample.Sample, tick uint64) {
	t, caller := r.threadOf(s.Thread.ID), format.None
	switch {
	case t == nil:
		t = r.threadOf(int(r.shared.InitThread))
	case r.wasInCall(t, tick):
		r.sampler.Communicating(s)
		return
	default:
		caller = t.index
	}
	place := sample.Place{After: format.None, AtNs: s.MonotonicNs - r.shared.Start.MonotonicNs}
	if t != nil {
		place.Region = t.region.index
	}
	if t != nil && t.last != nil {
		place.After = t.last.Index
	}
	stack := r.sampler.Count(s, place, &r.sites.modules)
	if stack != nil && r.trace != nil {
		r.trace.Sample(tick, format.TraceSample{Thread: s.Thread.Index, Caller: caller, Stack: stack})
	}
}

// threadOf returns nil for a thread that has made no call.
func (r *recorder) threadOf(id int) *thread {
	i := slices.IndexFunc(r.threads, func(t *thread) bool { return atomic.LoadUint64(&t.ring.Thread) == uint64(id) })
	if i < 0 {
		return nil
	}
	return r.threads[i]
}

// wasInCall reports whether a thread was in a call that is not local, at a tick up to
// which its records have been taken. The call is its next, and may still be in flight.
func (r *recorder) wasInCall(t *thread, tick uint64) bool {
	for i, head := t.next, atomic.LoadUint64(&t.ring.Head); i <= head; i++ {
		e := t.ring.At(i)
		enter, exit := atomic.LoadUint64(&e.Enter), atomic.LoadUint64(&e.Exit)
		if e.Op == event.Repeats && i < head {
			for enter, exit := range e.RepeatedCalls(0) {
				if tick <= exit {
					return enter <= tick
				}
			}
		}
		isInner := e.Flags&event.Nested != 0 && i < head // the call around it follows
		if e.Flags&event.Continued != 0 || isInner || enter <= exit && exit < tick {
			continue
		}
		class := unix.BytePtrToString(word(r.sites.functionNames, 2*int(e.Function)+1))
		return enter <= tick && class != string(format.ClassLocal)
	}
	return false
}

// updateSampler lets the sampler look at the threads, if that is due or a save follows.
func (r *recorder) updateSampler(isSaving bool) {
	now, start := r.shared.Now, r.shared.Start
	atNs := now.MonotonicNs - start.MonotonicNs
	if r.sampler == nil || r.life.begin == 0 || !isSaving && !r.sampler.IsDue(atNs) {
		return
	}
	life, rate := r.life, rateAt(r.shared, now)
	life.reach(now.Ticks)
	moment := sample.Moment{AtNs: atNs, BeginNs: rate.Ns(life.begin - start.Ticks), WallNs: rate.Ns(life.wall)}
	r.sampler.Update(moment, life.open > 0)
}

func (r *recorder) exportSampling() *format.Sampling {
	if r.sampler == nil {
		return &format.Sampling{Off: format.SamplingDisabled}
	}
	return r.sampler.Export()
}
