package process

import (
	"os"
	"strconv"
	"strings"

	"commlens/profiler/format"
)

// Scheduled returns the kernel's counts for the main thread, from its start.
func Scheduled() (s format.Scheduling) {
	// What cannot be read or parsed stays 0.
	times, _ := os.ReadFile("/proc/self/schedstat")
	if words := strings.Fields(string(times)); len(words) > 1 {
		s.QueuedNs, _ = strconv.ParseUint(words[1], 10, 64)
	}
	counts, _ := os.ReadFile("/proc/self/sched")
	_, rest, _ := strings.Cut(string(counts), "\nse.nr_migrations")
	line, _, _ := strings.Cut(rest, "\n")
	s.Migrations, _ = strconv.ParseUint(strings.TrimLeft(line, " :"), 10, 64)
	return s
}
