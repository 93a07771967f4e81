// Package process asks the system about the rank's own process: what it is,
// which launch it belongs to, and which file holds an address.
package process

import (
	"cmp"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"commlens/profiler/config"
	"commlens/profiler/format"
)

// self is this process in /proc. /proc/self is empty once main has exited.
const self = "/proc/thread-self"

// Environment holds the program's variables. Go's own are private.
type Environment map[string]string

// NewEnvironment reads NAME=value pairs.
func NewEnvironment(pairs []string) Environment {
	env := Environment{}
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		env[name] = value
	}
	return env
}

func (env Environment) first(names ...string) string {
	for _, name := range names {
		if env[name] != "" {
			return env[name]
		}
	}
	return ""
}

// Describe returns what is known of the process from its start.
func Describe(env Environment, settings config.Config) format.Process {
	command := commandLine(self)
	p := format.Process{
		PID:       os.Getpid(),
		User:      env.first("USER", "LOGNAME", "SLURM_JOB_USER"),
		Command:   storedCommand(command, settings.NoArguments),
		LaunchID:  settings.Launch,
		LaunchKey: LaunchKey(env),
		Daemon:    LaunchDaemon(env),
		JobID:     env.first("SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "FLUX_JOB_ID"),
		Profiler:  config.Version,
		Settings:  map[string]string{},
	}
	if p.User == "" {
		p.User = strconv.Itoa(os.Getuid())
	}
	p.Host, _ = os.Hostname() // empty if unknown
	if path, err := os.Readlink(self + "/exe"); err == nil {
		p.Program = filepath.Base(strings.TrimSuffix(path, deleted))
	} else if len(p.Command) > 0 {
		p.Program = filepath.Base(p.Command[0])
	}
	if isPython(p.Program) && len(command) > 0 {
		p.Program = cmp.Or(pythonScript(command[1:]), p.Program)
	}
	for _, setting := range config.Settings {
		if value, ok := env[setting.Name]; ok {
			p.Settings[setting.Name] = value[:min(len(value), 4096)]
		}
	}
	if online, err := os.ReadFile("/sys/devices/system/cpu/online"); err == nil {
		p.HostCPUs = format.Count(cpuList(string(online)))
	}
	var allowed unix.CPUSet
	if unix.SchedGetaffinity(0, &allowed) == nil {
		p.CPUs = cpuRanges(&allowed)
	} else { // over 1,024 CPUs
		p.CPUs = cpuList(field(readProc(self+"/status"), "Cpus_allowed_list"))
	}
	return p
}

// ThreadNs returns the CPU time that the calling thread has used.
func ThreadNs() uint64 { return clockNs(unix.CLOCK_THREAD_CPUTIME_ID) }

// MonotonicNs reads the monotonic clock.
func MonotonicNs() uint64 { return clockNs(unix.CLOCK_MONOTONIC) }

func clockNs(clock int32) uint64 {
	var now unix.Timespec
	if unix.ClockGettime(clock, &now) != nil {
		return 0
	}
	return uint64(now.Nano())
}

// storedCommand masks before it shortens, since a secret may be known by what follows it.
func storedCommand(command []string, noArguments bool) []string {
	const longest = 16 << 10
	if len(command) == 0 {
		return nil
	}
	if noArguments {
		command = command[:1]
	}
	line := strings.Join(config.MaskSecrets(command), "\x00")
	return strings.Split(line[:min(len(line), longest)], "\x00")
}

func commandLine(folder string) []string {
	content, err := os.ReadFile(folder + "/cmdline")
	if err != nil || len(content) == 0 {
		return nil
	}
	return strings.Split(strings.TrimSuffix(string(content), "\x00"), "\x00")
}

// cpuList reads the kernel's notation, such as 0-3,8.
func cpuList(list string) []format.Range {
	var ranges []format.Range
	for item := range strings.SplitSeq(strings.TrimSpace(list), ",") {
		low, high, isRange := strings.Cut(item, "-")
		if !isRange {
			high = low
		}
		first, err1 := strconv.Atoi(low)
		last, err2 := strconv.Atoi(high)
		if err1 == nil && err2 == nil && first <= last {
			ranges = append(ranges, format.Range{First: first, Stride: 1, Count: last - first + 1})
		}
	}
	return ranges
}

func cpuRanges(set *unix.CPUSet) []format.Range {
	var ranges []format.Range
	for cpu, left := 0, set.Count(); left > 0; cpu++ {
		if !set.IsSet(cpu) {
			continue
		}
		if cpu == 0 || !set.IsSet(cpu-1) {
			ranges = append(ranges, format.Range{First: cpu, Stride: 1})
		}
		ranges[len(ranges)-1].Count++
		left--
	}
	return ranges
}
