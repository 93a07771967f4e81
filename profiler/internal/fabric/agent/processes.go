package agent

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"commlens/profiler/format"
)

// threadName is what the library calls its threads, which any user can see.
const threadName = "commlens"

// process is a process of this node.
type process struct {
	stat
	pid      int
	profiled bool
	// The rest is known of a profiled one.
	owner   uint32
	started time.Time
	// These come from its environment, which only its owner can read.
	dirs []string // where its run may be
	rank int      // or format.NoRank
	// elsewhere is set if it has a network of its own, and so may be another host.
	elsewhere bool
}

// stat is what the agent uses of /proc/PID/stat.
type stat struct {
	name          string
	kernel, ended bool
	threads       uint64
	startTicks    uint64
	cpuS          float64
	residentBytes uint64
}

func parseStat(content string) (s stat, ok bool) {
	open, shut := strings.IndexByte(content, '('), strings.LastIndexByte(content, ')')
	fields := strings.Fields(content[shut+1:])
	// The columns, as proc(5) numbers them.
	const state, flags, userTime, systemTime, threads, start, resident = 3, 9, 14, 15, 20, 22, 24
	if open < 0 || shut < open || len(fields) <= resident-state {
		return s, false
	}
	column := func(number int) uint64 {
		value, _ := strconv.ParseUint(fields[number-state], 10, 64) // 0 does no harm
		return value
	}
	const kernelThread = 0x200000
	return stat{
		name: content[open+1 : shut], kernel: column(flags)&kernelThread != 0,
		ended:   fields[0] == "Z" || fields[0] == "X",
		threads: column(threads), startTicks: column(start),
		cpuS:          float64(column(userTime)+column(systemTime)) / ticksPerSecond,
		residentBytes: column(resident) * uint64(os.Getpagesize()),
	}, true
}

// processTable follows the processes in a /proc.
type processTable struct {
	proc  string
	byPID map[int]*process
}

func (t *processTable) scan() {
	present := make(map[int]*process, len(t.byPID))
	for _, name := range names(t.proc) {
		pid, err := strconv.Atoi(name)
		if err != nil {
			continue
		}
		p := t.byPID[pid]
		if p == nil || !p.kernel {
			p = t.update(pid)
		}
		if p != nil {
			present[pid] = p
		}
	}
	t.byPID = present
}

// update returns nil for a process that has ended, and the same pointer for as
// long as the id stands for the same process.
func (t *processTable) update(pid int) *process {
	dir := filepath.Join(t.proc, strconv.Itoa(pid))
	now, ok := parseStat(text(dir, "stat"))
	if !ok || now.ended {
		delete(t.byPID, pid)
		return nil
	}
	p := t.byPID[pid]
	if p == nil || p.startTicks != now.startTicks {
		p = &process{pid: pid}
		t.byPID[pid] = p
	}
	// The library starts its threads late, after the MPI's.
	if !p.profiled && now.threads > 1 && now.threads != p.threads && now.name != threadName &&
		slices.ContainsFunc(names(dir+"/task"), func(task string) bool {
			return text(dir, "task/"+task+"/comm") == threadName
		}) {
		t.describe(p, dir, now)
	}
	p.stat = now
	return p
}

func (t *processTable) describe(p *process, dir string, now stat) {
	boot, _ := strconv.ParseInt(valueOf(text(t.proc, "stat"), "btime "), 10, 64) // 0 makes it older than any profile
	p.profiled, p.rank = true, format.NoRank
	p.started = time.Unix(boot, 0).Add(time.Duration(now.startTicks) * (time.Second / ticksPerSecond))
	if info, err := os.Stat(dir); err == nil {
		p.owner = ownerOf(info)
	}
	if theirs, err := os.Readlink(dir + "/ns/net"); err == nil {
		ours, _ := os.Readlink(t.proc + "/self/ns/net") // it is there if theirs is
		p.elsewhere = theirs != ours
	}
	environment := map[string]string{}
	for pair := range strings.SplitSeq(text(dir, "environ"), "\x00") {
		name, value, _ := strings.Cut(pair, "=")
		environment[name] = value
	}
	// The innermost launcher comes first.
	for _, name := range []string{
		"OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "PALS_RANKID", "FLUX_TASK_RANK", "SLURM_PROCID",
	} {
		if rank, err := strconv.ParseUint(environment[name], 10, 31); err == nil {
			p.rank = int(rank)
			break
		}
	}
	folder := environment["COMMLENS_DIR"]
	if filepath.IsAbs(folder) {
		p.dirs = []string{filepath.Clean(folder)}
		return
	}
	working, _ := os.Readlink(dir + "/cwd") // "" is left out below
	for _, start := range []string{working, environment["PWD"]} {
		if filepath.IsAbs(start) {
			p.dirs = append(p.dirs, filepath.Join(start, folder))
		}
	}
}

func ownerOf(info os.FileInfo) uint32 { return info.Sys().(*syscall.Stat_t).Uid }
