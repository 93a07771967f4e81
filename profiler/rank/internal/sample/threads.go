package sample

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"commlens/profiler/format"
	"commlens/profiler/rank/internal/process"
)

const (
	taskFolder = "/proc/self/task"
	// ownName is the name that c/worker/threads.c gives the profiler's threads.
	ownName = "commlens\n"
	// maxListed is the length from which a new thread takes over an ended one's entry.
	maxListed = 256
	// Threads are looked for at the first period; at the second while they come and go.
	slowPeriod = time.Second / 8
	fastPeriod = time.Second / 64
	fastForNs  = uint64(time.Second / 4)
)

// Thread is one that is alive.
type Thread struct {
	ID    int // the kernel's
	Index int // into format.Sampling.Threads

	role   string // empty for the profiler's own
	cpu    cpuTime
	buffer *buffer
	timer  int32
	begun  bool   // sampling it has been tried
	recent uint64 // samples since its clocks were read
}

func (t *Thread) isProgram() bool {
	return t.role == format.ThreadMain || t.role == format.ThreadProgram
}

// threads follows the threads of the process.
type threads struct {
	folder int // a descriptor of taskFolder
	live   []*Thread
	list   []format.SampledThread
	ended  []int // entries that a new thread may take over

	last        Moment // of the latest update
	fastUntilNs uint64
	processNs   uint64 // the process's CPU time
	// missedNs is the part of that which no thread had used after it was found.
	missedNs float64
	// otherNs is a part that is either missed or the profiler's own, whose clocks are read seldom.
	otherNs float64
}

// Moment is a time in a rank's life.
type Moment struct {
	AtNs    uint64 // since its start
	BeginNs uint64 // when init ended
	WallNs  uint64 // as in format.Times
}

func (ts *threads) period() time.Duration {
	if ts.last.AtNs <= ts.fastUntilNs {
		return fastPeriod
	}
	return slowPeriod
}

// findNew returns the threads that are not yet known, without an entry.
func (ts *threads) findNew() (found []*Thread) {
	var status unix.Stat_t
	if unix.Fstat(ts.folder, &status) == nil && int(status.Nlink) == 2+len(ts.live) {
		return nil // the folder has a link for each thread
	}
	entries, _ := os.ReadDir(taskFolder) // without /proc, no thread is found
	for _, entry := range entries {
		id, _ := strconv.Atoi(entry.Name())
		if slices.ContainsFunc(ts.live, func(t *Thread) bool { return t.ID == id }) {
			continue
		}
		t := &Thread{ID: id, role: format.ThreadProgram}
		if name, _ := os.ReadFile(taskFolder + "/" + entry.Name() + "/comm"); string(name) == ownName {
			t.role = ""
		}
		found = append(found, t)
	}
	return found
}

// Start notes which threads there are at the end of init. Sampling begins with Update.
func (s *Sampler) Start(ownCode process.Span, ownThreads []int32) {
	s.ownCode = ownCode
	ts, early := &s.threads, s.shared.EarlyThreads[:]
	ts.processNs, _ = readClock(unix.CLOCK_PROCESS_CPUTIME_ID)
	ts.add(&Thread{ID: int(s.shared.InitThread), role: format.ThreadMain}, 0)
	for _, id := range ownThreads {
		ts.add(&Thread{ID: int(id)}, 0)
	}
	ts.folder, _ = unix.Open(taskFolder, unix.O_PATH|unix.O_CLOEXEC, 0) // or else -1, and each look lists it
	for _, t := range ts.findNew() {
		isKnown := early[0] != 0 && early[len(early)-1] == 0
		if t.role != "" && isKnown && !slices.Contains(early, int32(t.ID)) {
			t.role = format.ThreadLibrary
		}
		ts.add(t, 0)
	}
	for _, t := range ts.live {
		t.cpu.advance(t.ID, t.role != "")
	}
}

func (ts *threads) add(t *Thread, atNs uint64) {
	ts.live = append(ts.live, t)
	switch last := len(ts.ended) - 1; {
	case t.role == "":
	case len(ts.list) >= maxListed && last >= 0:
		t.Index, ts.ended = ts.ended[last], ts.ended[:last]
		ts.list[t.Index].Count++
	default:
		t.Index = len(ts.list)
		ts.list = append(ts.list, format.SampledThread{Role: t.role, Count: 1, BeginNs: atNs, EndNs: atNs})
	}
}

// IsDue reports whether it is time for Update, which need not follow every drain.
func (s *Sampler) IsDue(atNs uint64) bool {
	return atNs+uint64(s.threads.period()/4) >= s.threads.last.AtNs+uint64(s.threads.period()) || s.threads.last.AtNs == 0
}

// Update brings the threads' lives and CPU times up to a moment. If the rank goes on,
// new threads are sampled from now on; otherwise sampling ends, until it does go on.
func (s *Sampler) Update(now Moment, goesOn bool) {
	ts := &s.threads
	if ts.last.AtNs == 0 {
		ts.last.AtNs, ts.fastUntilNs = min(now.BeginNs, now.AtNs), now.AtNs+fastForNs
		for i := range ts.list {
			ts.list[i].BeginNs, ts.list[i].EndNs = ts.last.AtNs, ts.last.AtNs
		}
	}
	// The clocks also run in a pause, and after finalize.
	wallNs := max(now.WallNs, ts.last.WallNs) - ts.last.WallNs
	share := min(float64(wallNs)/float64(max(now.AtNs-ts.last.AtNs, 1)), 1)
	endNs := now.AtNs
	if !goesOn {
		endNs = ts.last.AtNs + wallNs
	}

	processNs, _ := readClock(unix.CLOCK_PROCESS_CPUTIME_ID)
	ts.otherNs += float64(processNs - ts.processNs)
	ts.live = slices.DeleteFunc(ts.live, func(t *Thread) bool {
		if t.role == "" {
			return false
		}
		usedNs, alive := s.account(t, share, wallNs, endNs)
		ts.otherNs -= float64(usedNs)
		return !alive
	})
	missedNs := 0.0
	if ts.otherNs > float64(s.periodNs) {
		missedNs, ts.otherNs = ts.otherNs-float64(ts.advanceOwn()), 0
	}
	ts.missedNs += missedNs * share
	ts.processNs, ts.last = processNs, now
	found := ts.findNew()
	if len(found) > 0 || missedNs > float64(s.periodNs) {
		ts.fastUntilNs = now.AtNs + fastForNs
	}
	for _, t := range found {
		t.cpu.advance(t.ID, true)
		ts.add(t, endNs)
	}
	for _, t := range ts.live {
		s.setSampling(t, goesOn)
	}
}

// advanceOwn returns the CPU time that the profiler's threads have gained.
func (ts *threads) advanceOwn() (gainedNs uint64) {
	ts.live = slices.DeleteFunc(ts.live, func(t *Thread) bool {
		if t.role != "" {
			return false
		}
		gained, alive := t.cpu.advance(t.ID, false)
		gainedNs += gained.totalNs
		return !alive
	})
	return gainedNs
}

// account adds a thread's latest stretch of life to its entry, and returns its CPU time.
func (s *Sampler) account(t *Thread, share float64, wallNs, endNs uint64) (usedNs uint64, alive bool) {
	ts := &s.threads
	gained, alive := t.cpu.advance(t.ID, true)
	if !alive { // its clocks have gone with it
		gained.totalNs = t.recent * s.periodNs
		wallNs = min(wallNs, max(gained.totalNs, wallNs/2))
		s.end(t)
	}
	t.recent = 0
	entry := &ts.list[t.Index]
	entry.UserNs += uint64(share * float64(gained.totalNs-gained.kernelNs))
	entry.KernelNs += uint64(share * float64(gained.kernelNs))
	if wallNs > 0 {
		entry.LifeNs, entry.EndNs = entry.LifeNs+wallNs, max(entry.EndNs, endNs)
	}
	if !alive && t.role == format.ThreadProgram {
		ts.ended = append(ts.ended, t.Index)
	}
	return gained.totalNs, alive
}

func (s *Sampler) setSampling(t *Thread, on bool) {
	if !t.isProgram() || on == t.begun {
		return
	}
	if t.begun = on; !on {
		s.end(t)
		return
	}
	s.begin(t)
	if t.buffer == nil && s.message != "" {
		s.threads.list[t.Index].Unsampled = true
	}
}

// exportMissed adds an entry for the CPU time that threads used before they were found,
// if that is enough to matter.
func (ts *threads) exportMissed(out *format.Sampling) {
	const leastShare, leastNs = 0.05, 200e6
	allNs := ts.missedNs
	for _, t := range ts.list {
		allNs += float64(t.UserNs + t.KernelNs)
	}
	if ts.missedNs < max(leastShare*allNs, leastNs) {
		return
	}
	out.Threads = append(out.Threads, format.SampledThread{
		Role: format.ThreadProgram, Count: 1, BeginNs: ts.list[0].BeginNs, EndNs: ts.list[0].EndNs,
		LifeNs: uint64(ts.missedNs), UserNs: uint64(ts.missedNs), Unsampled: true,
	})
	if out.Message == "" {
		out.Message = fmt.Sprintf("%.0f%% of the CPU time has no samples, since its threads were too short-lived.",
			100*ts.missedNs/allNs)
	}
}
