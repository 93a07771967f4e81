package process

import (
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"commlens/profiler/format"
)

// UsageMeter reads the kernel's counts for the program, without the profiler's threads.
type UsageMeter struct {
	start           format.Usage
	startScheduling format.Scheduling
	own             []ownThread

	pid                                    int
	io, mainStat, status, sched, schedstat procFile
	buffer                                 []byte
}

// ownThread is one of the profiler's, with its counts at the start and at the latest reading.
type ownThread struct {
	id            int
	io, stat      procFile
	start, latest format.Usage
}

// StartUsageMeter begins to count. It takes the ids of the profiler's threads.
func StartUsageMeter(ownThreads []int32) *UsageMeter {
	m := &UsageMeter{pid: os.Getpid(), own: make([]ownThread, len(ownThreads))}
	m.io.path, m.mainStat.path, m.status.path = "/proc/self/io", taskFolder(m.pid)+"/stat", self+"/status"
	m.sched.path, m.schedstat.path = "/proc/self/sched", "/proc/self/schedstat"
	for i, id := range ownThreads {
		t := &m.own[i]
		t.id = int(id)
		t.io.path, t.stat.path = taskFolder(t.id)+"/io", taskFolder(t.id)+"/stat"
		t.start = m.threadUsage(t)
		t.latest = t.start
		t.io.close() // most will never run again
		t.stat.close()
	}
	m.startScheduling, m.start = m.scheduling(), m.processUsage()
	return m
}

// Read gives a process its peak memory, and its counts since the start. The profiler's threads
// are read last, so that what they do meanwhile is never taken for the program's.
func (m *UsageMeter) Read(into *format.Process) {
	into.PeakResident = number(m.status.read(&m.buffer), "VmHWM") << 10
	into.Scheduling = m.scheduling().Since(m.startScheduling)
	usage := m.processUsage().Less(m.start)
	for i := range m.own {
		thread := &m.own[i]
		if cpuNsOf(thread.id) != thread.latest.CPUNs { // most have slept, and a clock costs far less than a file
			thread.latest = m.threadUsage(thread)
		}
		usage = usage.Less(thread.latest.Less(thread.start))
	}
	into.Usage = &usage
}

func taskFolder(thread int) string { return "/proc/self/task/" + strconv.Itoa(thread) }

// scheduling returns the counts of the main thread.
func (m *UsageMeter) scheduling() format.Scheduling {
	return format.Scheduling{
		QueuedNs:   numberAt(m.schedstat.read(&m.buffer), 1),
		Migrations: number(m.sched.read(&m.buffer), "se.nr_migrations"),
	}
}

// processUsage takes the I/O from the process's folder, which includes threads that have ended.
func (m *UsageMeter) processUsage() format.Usage {
	u := parseIO(m.io.read(&m.buffer))
	u.ElapsedNs, u.CPUNs = MonotonicNs(), clockNs(unix.CLOCK_PROCESS_CPUTIME_ID)
	u.MainCPUNs, u.MainKernelNs = cpuNsOf(m.pid), parseStat(m.mainStat.read(&m.buffer)).kernelNs
	var all unix.Rusage
	if unix.Getrusage(unix.RUSAGE_SELF, &all) == nil {
		u.MinorFaults, u.MajorFaults = uint64(all.Minflt), uint64(all.Majflt)
	}
	return u
}

func (m *UsageMeter) threadUsage(t *ownThread) format.Usage {
	u := parseIO(t.io.read(&m.buffer))
	stat := parseStat(t.stat.read(&m.buffer))
	u.CPUNs, u.MinorFaults, u.MajorFaults = cpuNsOf(t.id), stat.minorFaults, stat.majorFaults
	return u
}

// cpuNsOf reads a thread's CPU clock, whose id is made as pthread_getcpuclockid makes it.
func cpuNsOf(thread int) uint64 { return clockNs(int32(^thread<<3 | 6)) }

func parseIO(io string) format.Usage {
	return format.Usage{
		IOCalls: number(io, "syscr") + number(io, "syscw"), BytesRead: number(io, "rchar"), BytesWritten: number(io, "wchar"),
		StorageRead: number(io, "read_bytes"), StorageWritten: number(io, "write_bytes"),
	}
}

type taskStat struct{ minorFaults, majorFaults, kernelNs uint64 }

func parseStat(stat string) taskStat {
	const tickNs = 10e6
	afterName := stat[strings.LastIndexByte(stat, ')')+1:]
	// proc(5) numbers the fields from 1, and the name is the second.
	field := func(number int) uint64 { return numberAt(afterName, number-3) }
	return taskStat{minorFaults: field(10), majorFaults: field(12), kernelNs: field(15) * tickNs}
}
