package rank

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"commlens/profiler/config"
	"commlens/profiler/rank/event"
)

// chooseCounters hands the C layer those of the wanted counters that this host
// has. It returns their names, and a warning about the rest.
func chooseCounters(shared *event.Process, settings config.Config) (names []string, warning string) {
	if len(settings.Counters) > 0 && !settings.Trace {
		return nil, "COMMLENS_COUNTERS is ignored without COMMLENS_TRACE=1"
	}
	var missing []string
	var reason error
	for _, counter := range settings.Counters {
		wanted := unix.PerfEventAttr{Type: uint32(counter.Type), Config: counter.Config, Bits: unix.PerfBitExcludeKernel | unix.PerfBitExcludeHv}
		wanted.Size = uint32(unsafe.Sizeof(wanted))
		file, err := unix.PerfEventOpen(&wanted, 0, -1, -1, unix.PERF_FLAG_FD_CLOEXEC)
		if err != nil {
			missing, reason = append(missing, counter.Name), err
			continue
		}
		_ = unix.Close(file) // it holds no data
		shared.Counters[2*len(names)], shared.Counters[2*len(names)+1] = counter.Type, counter.Config
		names = append(names, counter.Name)
	}
	atomic.StoreUint64(&shared.CounterCount, uint64(len(names)))
	if reason == nil {
		return names, ""
	}
	why := "this machine does not offer them, as many virtual ones do not"
	if errors.Is(reason, unix.EACCES) || errors.Is(reason, unix.EPERM) {
		why = "it is not permitted; see kernel.perf_event_paranoid"
	}
	return names, fmt.Sprintf("cannot count %s: %s (%v); the trace goes on without", strings.Join(missing, " or "), why, reason)
}
