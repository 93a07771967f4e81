/* In a trace, the time for which a computing thread was kept off its CPU. A
 * skeleton would otherwise take that for work.
 *
 * The thread's CPU clock costs a microsecond, so it is read only when a long
 * time has passed, as it has after every stall that matters. */
#include <errno.h>
#include <sys/resource.h>

#include "record.h"
#include "worker.h"

enum { READ_EVERY_NS = 250000, SHORTEST_NS = 20000, DENSE_CALLS = 16384, DENSE_NS = 2000 };

static __thread struct {
  uint64_t burst_began;
  uint64_t read_at, cpu_ns; /* the last reading */
  long sleeps;
  uint64_t calls, calls_since;
} own __attribute__((tls_model("initial-exec")));

/* Returns the CPU time used since the last reading, or all time if the thread
 * slept: that is the program's own doing. */
static uint64_t read_cpu(void) {
  int saved = errno;
  struct rusage usage = {0};
  getrusage(RUSAGE_THREAD, &usage);
  uint64_t cpu_ns = cl_system_ns(CLOCK_THREAD_CPUTIME_ID);
  bool known = own.read_at && cpu_ns > own.cpu_ns && usage.ru_nvcsw == own.sleeps;
  uint64_t used = known ? cpu_ns - own.cpu_ns : UINT64_MAX;
  own.cpu_ns = cpu_ns;
  own.sleeps = usage.ru_nvcsw;
  errno = saved;
  return used;
}

void cl_watch_burst(void) {
  own.burst_began = cl_system_ns(CLOCK_MONOTONIC);
  if (own.burst_began - own.read_at >= READ_EVERY_NS) {
    read_cpu();
    own.read_at = own.burst_began;
  }
}

void cl_note_stall(void) {
  if (!own.read_at || cl_system_ns(CLOCK_MONOTONIC) - own.read_at < READ_EVERY_NS)
    return;
  uint64_t used = read_cpu(), now = cl_system_ns(CLOCK_MONOTONIC);
  uint64_t stall = now - own.read_at > used ? now - own.read_at - used : 0;
  stall = stall < now - own.burst_began ? stall : now - own.burst_began;
  own.read_at = now;
  if (stall >= SHORTEST_NS)
    cl_annotate(CL_OP_STALL, &stall, sizeof stall);
}

bool cl_is_watch_dear(void) {
  if (++own.calls % DENSE_CALLS != 1)
    return false;
  uint64_t since = own.calls_since;
  own.calls_since = cl_system_ns(CLOCK_MONOTONIC);
  return own.calls_since - since < DENSE_CALLS * DENSE_NS;
}
