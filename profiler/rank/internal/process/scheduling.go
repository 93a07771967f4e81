package process

import (
	"os"
	"strconv"
	"strings"

	"commlens/profiler/format"
)

// Scheduled returns the kernel's counts for the main thread, from its start.
func Scheduled() format.Scheduling { return readScheduling("/proc/self") }

func readScheduling(folder string) (s format.Scheduling) {
	// What cannot be read or parsed stays 0.
	times, _ := os.ReadFile(folder + "/schedstat")
	if words := strings.Fields(string(times)); len(words) > 1 {
		s.QueuedNs, _ = strconv.ParseUint(words[1], 10, 64)
	}
	counts, _ := os.ReadFile(folder + "/sched")
	_, rest, _ := strings.Cut(string(counts), "\nse.nr_migrations")
	line, _, _ := strings.Cut(rest, "\n")
	s.Migrations, _ = strconv.ParseUint(strings.TrimLeft(line, " :"), 10, 64)
	return s
}
