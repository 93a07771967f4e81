package agent

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
)

// stat is what the agent uses of /proc/PID/stat.
type stat struct {
	startTicks    uint64
	cpuS          float64
	residentBytes uint64
}

func readProcess(root string, pid int) (s stat, alive bool) {
	return parseStat(text(root, fmt.Sprintf("proc/%d/stat", pid)))
}

func parseStat(content string) (s stat, alive bool) {
	fields := strings.Fields(content[strings.LastIndexByte(content, ')')+1:])
	// The columns, as proc(5) numbers them.
	const state, userTime, systemTime, start, resident = 3, 14, 15, 22, 24
	if len(fields) <= resident-state || fields[0] == "Z" || fields[0] == "X" {
		return s, false
	}
	column := func(number int) uint64 {
		value, _ := strconv.ParseUint(fields[number-state], 10, 64) // 0 does no harm
		return value
	}
	return stat{
		startTicks:    column(start),
		cpuS:          float64(column(userTime)+column(systemTime)) / ticksPerSecond,
		residentBytes: column(resident) * uint64(os.Getpagesize()),
	}, true
}

func (s stat) started(root string) time.Time {
	boot, _ := strconv.ParseInt(valueOf(text(root, "proc/stat"), "btime "), 10, 64) // 0 makes it older than any profile
	return time.Unix(boot, 0).Add(time.Duration(s.startTicks) * (time.Second / ticksPerSecond))
}
