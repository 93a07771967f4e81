package config

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"commlens/profiler/format"
)

// Counter is an event of perf_event_open.
type Counter struct {
	Name         string
	Type, Config uint64
}

// knownCounters has perf's names. Each can be counted in user mode alone.
var knownCounters = map[string][2]uint64{
	"instructions":            {unix.PERF_TYPE_HARDWARE, unix.PERF_COUNT_HW_INSTRUCTIONS},
	"cycles":                  {unix.PERF_TYPE_HARDWARE, unix.PERF_COUNT_HW_CPU_CYCLES},
	"ref-cycles":              {unix.PERF_TYPE_HARDWARE, unix.PERF_COUNT_HW_REF_CPU_CYCLES},
	"cache-references":        {unix.PERF_TYPE_HARDWARE, unix.PERF_COUNT_HW_CACHE_REFERENCES},
	"cache-misses":            {unix.PERF_TYPE_HARDWARE, unix.PERF_COUNT_HW_CACHE_MISSES},
	"branches":                {unix.PERF_TYPE_HARDWARE, unix.PERF_COUNT_HW_BRANCH_INSTRUCTIONS},
	"branch-misses":           {unix.PERF_TYPE_HARDWARE, unix.PERF_COUNT_HW_BRANCH_MISSES},
	"stalled-cycles-frontend": {unix.PERF_TYPE_HARDWARE, unix.PERF_COUNT_HW_STALLED_CYCLES_FRONTEND},
	"stalled-cycles-backend":  {unix.PERF_TYPE_HARDWARE, unix.PERF_COUNT_HW_STALLED_CYCLES_BACKEND},
	"task-clock":              {unix.PERF_TYPE_SOFTWARE, unix.PERF_COUNT_SW_TASK_CLOCK},
	"page-faults":             {unix.PERF_TYPE_SOFTWARE, unix.PERF_COUNT_SW_PAGE_FAULTS},
	"minor-faults":            {unix.PERF_TYPE_SOFTWARE, unix.PERF_COUNT_SW_PAGE_FAULTS_MIN},
	"major-faults":            {unix.PERF_TYPE_SOFTWARE, unix.PERF_COUNT_SW_PAGE_FAULTS_MAJ},
}

func parseCounters(c *Config, value string) error {
	names := words(strings.ReplaceAll(strings.ReplaceAll(strings.ToLower(value), "_", "-"), "cpu-cycles", "cycles"))
	if on, err := parseSwitch(value); err == nil {
		if names = nil; on {
			names = []string{"instructions", "cycles"}
		}
	} else if len(names) == 0 || len(names) > format.MaxCounters {
		return fmt.Errorf("expected 1 to %d names, such as instructions,cycles", format.MaxCounters)
	}
	for _, name := range names {
		event, known := knownCounters[name]
		if raw, err := strconv.ParseUint(name[1:], 16, 64); name[0] == 'r' && err == nil {
			event, known = [2]uint64{unix.PERF_TYPE_RAW, raw}, true
		}
		if !known {
			return fmt.Errorf("%s is no counter; expected a raw event such as r01c2, or one of %s",
				quote(name), strings.Join(slices.Sorted(maps.Keys(knownCounters)), ", "))
		}
		if counter := (Counter{name, event[0], event[1]}); !slices.Contains(c.Counters, counter) {
			c.Counters = append(c.Counters, counter)
		}
	}
	return nil
}

// words splits a list as people write one.
func words(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return strings.ContainsRune(",; \t\r\n", r) })
}
