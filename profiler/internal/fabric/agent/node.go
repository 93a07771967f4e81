package agent

import (
	"strconv"
	"strings"

	"commlens/profiler/internal/fabric"
)

// ticksPerSecond is the unit of time in /proc, on every Linux that Go supports.
const ticksPerSecond = 100

func readCPU(root string) *fabric.CPU {
	stat := text(root, "proc/stat")
	// User, nice, system, idle, iowait, irq, softirq and steal. Guests are part of user.
	const columns, idle, ioWait = 8, 3, 4
	fields := strings.Fields(valueOf(stat, "cpu "))
	if len(fields) <= ioWait {
		return nil
	}
	var busy, total float64
	for i, field := range fields[:min(len(fields), columns)] {
		ticks, err := strconv.ParseUint(field, 10, 64)
		if err != nil {
			return nil
		}
		total += float64(ticks)
		if i != idle && i != ioWait {
			busy += float64(ticks)
		}
	}
	return &fabric.CPU{Count: strings.Count(stat, "\ncpu"), BusyS: busy / ticksPerSecond, TotalS: total / ticksPerSecond}
}

func readMemory(root string) *fabric.Memory {
	info := text(root, "proc/meminfo")
	var sizes [2]uint64
	for i, key := range []string{"MemTotal:", "MemAvailable:"} {
		kib, err := strconv.ParseUint(strings.TrimSuffix(valueOf(info, key), " kB"), 10, 54)
		if err != nil {
			return nil
		}
		sizes[i] = kib << 10
	}
	return &fabric.Memory{TotalBytes: sizes[0], AvailableBytes: sizes[1]}
}

// valueOf returns the rest of the first line that begins with key.
func valueOf(content, key string) string {
	for line := range strings.Lines(content) {
		if value, ok := strings.CutPrefix(line, key); ok {
			return strings.TrimSpace(value)
		}
	}
	return ""
}
