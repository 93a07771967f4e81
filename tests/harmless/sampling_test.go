package harmless

import (
	"cmp"
	"math"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"commlens/profiler/config"
	"commlens/profiler/format"
	"commlens/profiler/symbol"
	. "commlens/tests/internal/harness"
	"commlens/tests/testbed"
)

// computing returns the command of a job that computes, on a machine that allows perf events.
func computing(t *testing.T, mpi *testbed.MPI, way string) []string {
	t.Helper()
	event := config.PerfEvent(uint64(time.Second))
	file, err := unix.PerfEventOpen(&event, 0, -1, -1, unix.PERF_FLAG_FD_CLOEXEC)
	if err != nil {
		t.Skipf("this machine allows no perf events: %v", err)
	}
	Check(t, unix.Close(file))
	return []string{Compile(t, mpi, "-O2", "-fomit-frame-pointer", "-fopenmp", "programs/computing.c"), way}
}

func withSettings(j Job, settings ...string) Job {
	j.Env = append(j.Env, settings...)
	return j
}

func functionsOf(resolver *symbol.Resolver, p *format.Profile, stack []format.Frame) (names []string) {
	for _, frame := range stack {
		names = append(names, resolver.Stack(p, frame).Function)
	}
	return names
}

// samplesIn returns the entries whose innermost function has a name.
func samplesIn(p *format.Profile, function string) []format.Samples {
	resolver := symbol.NewResolver(symbol.Options{})
	return slices.DeleteFunc(slices.Clone(p.Sampling.Samples), func(s format.Samples) bool {
		return functionsOf(resolver, p, s.Stack)[0] != function
	})
}

func countOf(samples []format.Samples) (count, alone uint64) {
	for _, s := range samples {
		count, alone = count+s.Count, alone+s.Alone
	}
	return count, alone
}

// checkSeconds allows for a virtual machine, whose perf clock also runs while its host has the CPU.
func checkSeconds(t *testing.T, what string, ns uint64, want float64) {
	t.Helper()
	if got := float64(ns) / 1e9; math.Abs(got-want) > 0.3*want {
		t.Errorf("%s: got %.3f s, want %.3f", what, got, want)
	}
}

func checkSampled(t *testing.T, p *format.Profile, function string, want float64) {
	t.Helper()
	count, _ := countOf(samplesIn(p, function))
	checkSeconds(t, function, count*p.Sampling.PeriodNs, want)
}

func TestSamplesAreThoseOfComputation(t *testing.T) {
	WithOneMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		r := Run(t, mpi, Job{Ranks: 2, Command: computing(t, mpi, "shares"), Env: []string{Tracing, "COMMLENS_SAMPLE=500"}})
		var communicatingNs uint64
		for _, p := range r.Profiles(t) {
			for function, seconds := range map[string]float64{"large": 0.6, "small": 0.2, "paused": 0, "in_reduction": 0} {
				checkSampled(t, p, function, seconds)
			}
			for function, want := range map[string]string{"large": " MPI_Barrier", "small": "late MPI_Allreduce"} {
				for _, s := range samplesIn(p, function) {
					got := p.Regions[s.Region].Name + " " + p.Functions[p.Sites[s.After].Function].Name
					CheckEqual(t, "the region and last call of "+function, got, want)
				}
			}
			main := p.Sampling.Threads[0]
			communicatingNs += main.Communicating * p.Sampling.PeriodNs
			CheckEqual(t, "the first thread", []any{main.Role, main.LifeNs / 1e7}, []any{format.ThreadMain, p.Times.WallNs / 1e7})
			for _, other := range p.Sampling.Threads[1:] {
				CheckEqual(t, "another thread", other.Role, format.ThreadLibrary)
			}
			var traced uint64
			Check(t, format.Source{Path: TracePath(r.RunDir(t), p)}.TraceSamples(func(_ *format.Profile, s format.TraceSample) {
				if s.Caller == 0 && s.AtNs > p.Times.BeginNs && s.AtNs < p.Times.SavedNs {
					traced++
				}
			}))
			CheckEqual(t, "samples in the trace", traced, main.Computing)
		}
		if communicatingNs < 0.25e9 {
			t.Errorf("got %d ns inside calls, but a reduction alone takes 0.3 s", communicatingNs)
		}
	})
}

func TestSamplesHaveCallersWithoutFramePointers(t *testing.T) {
	WithOneMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		p := Run(t, mpi, withSettings(withoutLauncher(computing(t, mpi, "copy")...), "COMMLENS_DEPTH=4")).Profiles(t)[0]
		resolver := symbol.NewResolver(symbol.Options{})
		count, _ := countOf(slices.DeleteFunc(p.Sampling.Samples, func(s format.Samples) bool {
			return !slices.Equal(functionsOf(resolver, p, s.Stack)[1:], []string{"copy", "copy_often", "main"})
		}))
		checkSeconds(t, "memmove with its callers", count*p.Sampling.PeriodNs, 0.5)
	})
}

// The kernel grants a user's buffers for stacks to about two ranks for each CPU.
func TestEveryRankHasCallersEvenFromTheVDSO(t *testing.T) {
	WithOneMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		j := underLimit("-S -l 8192", computing(t, mpi, "clock")...)
		j = Job{Ranks: min(2*runtime.NumCPU()+1, 9), Command: j.Command, Env: []string{"COMMLENS_DEPTH=4", "COMMLENS_SAMPLE=500"}}
		resolver := symbol.NewResolver(symbol.Options{})
		for _, p := range Run(t, mpi, j).Profiles(t) {
			inVDSO := samplesIn(p, "(vDSO, such as clock_gettime)")
			all, _ := countOf(inVDSO)
			called, _ := countOf(slices.DeleteFunc(inVDSO, func(s format.Samples) bool {
				return !slices.Contains(functionsOf(resolver, p, s.Stack), "watch_clock")
			}))
			if called == 0 || called < all*9/10 || p.Sampling.Message != "" {
				t.Errorf("rank %d: %d of %d samples reach their caller; %q", p.Rank, called, all, p.Sampling.Message)
			}
		}
	})
}

func TestSpinningOpenMPThreadsAreIdle(t *testing.T) {
	WithOneMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		j := withSettings(withoutLauncher(computing(t, mpi, "openmp")...), "OMP_WAIT_POLICY=active", "COMMLENS_SAMPLE=500")
		p := Run(t, mpi, j).Profiles(t)[0]
		checkSampled(t, p, "small", 2*0.2)
		if count, alone := countOf(samplesIn(p, "large")); count == 0 || alone < count*9/10 {
			t.Errorf("%d of the serial part's %d samples were alone", alone, count)
		}
		second := p.Sampling.Threads[len(p.Sampling.Threads)-1]
		checkSeconds(t, "the second thread's work", second.Computing*p.Sampling.PeriodNs, 0.2)
		checkSeconds(t, "all its samples", (second.Computing+second.Idle)*p.Sampling.PeriodNs, float64(second.UserNs)/1e9)
	})
}

func TestSamplingLeavesLockedMemory(t *testing.T) {
	WithOneMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		command := computing(t, mpi, "threads")
		if os.Getuid() == 0 {
			command = append([]string{NeedCommand(t, "setpriv"), "--bounding-set", "-all"}, command...)
		}
		for limit, wantsAll := range map[string]bool{"-S -l 8192": true, "-S -l 64": false} {
			r := launchAlike(t, mpi, underLimit(limit, command...))
			WantText(t, r.Stdout, 1, "locked: 1")
			s := r.Profiles(t)[0].Sampling
			sampled := slices.DeleteFunc(s.Threads, func(thread format.SampledThread) bool { return thread.Computing == 0 })
			if wantsAll && len(sampled) < 64 || wantsAll == strings.Contains(s.Message, "ulimit -l") {
				t.Errorf("ulimit %s: %d threads have samples, and the message is %q", limit, len(sampled), s.Message)
			}
		}
	})
}

func TestThreadsTooBriefToSampleAreSaid(t *testing.T) {
	WithOneMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		s := Run(t, mpi, withoutLauncher(computing(t, mpi, "brief")...)).Profiles(t)[0].Sampling
		WantText(t, s.Message, 1, "short-lived")
		var ns uint64
		for _, thread := range s.Threads {
			ns += thread.UserNs + thread.KernelNs
		}
		checkSeconds(t, "CPU time", ns, 300*0.0023)
	})
}

func TestSamplingSparesChildrenAndOwnCounters(t *testing.T) {
	WithOneMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		for _, source := range []string{"97", "timer"} {
			j := withSettings(withoutLauncher(computing(t, mpi, "meddle")...), "COMMLENS_SAMPLE="+source)
			p := launchAlike(t, mpi, j).Profiles(t)[0]
			checkSampled(t, p, "small", 0.3)
			checkSampled(t, p, "paused", 0)
		}
	})
}

func TestForbiddenPerfEvents(t *testing.T) {
	WithOneMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		filter := CompilePlain(t, "no_perf", "programs/no_perf.c")
		for _, c := range []struct{ answer, setting, want string }{
			{"refuse", "on", format.SamplingForbidden},
			{"kill", "on", format.SamplingForbidden},
			{"kill", "timer", format.SourceTimer},
			{"kill", "off", format.SamplingDisabled},
		} {
			j := withoutLauncher(append([]string{filter, c.answer}, computing(t, mpi, "plain")...)...)
			s := launchAlike(t, mpi, withSettings(j, "COMMLENS_SAMPLE="+c.setting)).Profiles(t)[0].Sampling
			if cmp.Or(s.Source, s.Off) != c.want || (len(s.Samples) > 0) != (c.want == format.SourceTimer) {
				t.Errorf("%+v: got %+v", c, s)
			}
			if c.want == format.SamplingForbidden {
				WantText(t, s.Message, 1, "COMMLENS_SAMPLE=timer")
				checkSeconds(t, "CPU time", s.Threads[0].UserNs+s.Threads[0].KernelNs, 0.3)
				WantText(t, OutputOf(t, filter, c.answer, testbed.Tool(), "doctor"), 1, "forbids perf events")
			}
		}
	})
}

// Such a rank is not sampled even if the filter allows it, so allowing more would not help.
func TestSeccompOnAnOldKernel(t *testing.T) {
	WithOneMPI(t, func(t *testing.T, mpi *testbed.MPI) {
		const advice = "run without it"
		old := []string{NeedCommand(t, "setarch"), "--uname-2.6", CompilePlain(t, "no_perf", "programs/no_perf.c"), "allow"}
		s := Run(t, mpi, withoutLauncher(slices.Concat(old, computing(t, mpi, "plain"))...)).Profiles(t)[0].Sampling
		CheckEqual(t, "why sampling is off", s.Off, format.SamplingForbidden)
		WantText(t, s.Message, 1, advice)
		doctor := OutputOf(t, slices.Concat(old, []string{testbed.Tool(), "doctor"})...)
		WantText(t, strings.Join(strings.Fields(doctor), " "), 1, advice)
	})
}
