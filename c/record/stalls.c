#include "record/stalls.h"

#include <errno.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "record/ring.h"
#include "record/thread.h"

enum {
  READ_EVERY_NS = 250000,
  CALM_NS = 20000000,
  CALM_READ_EVERY_NS = 2000000,
  SHORTEST_NS = 20000
};
enum { DENSE_CALLS = 16384, DENSE_NS = 2000 };

static __thread struct {
  uint64_t burst_began;
  uint64_t read_at, cpu_ns; /* the last reading */
  uint64_t next_read, disturbed_at;
  long sleeps;
  uint64_t calls, calls_since;
} own __attribute__((tls_model("initial-exec")));

/* Returns the time without a CPU since the last reading, or 0 if the thread slept:
 * that is the program's own doing. */
static uint64_t read_time_lost(void) {
  int saved = errno;
  struct rusage usage = {0};
  getrusage(RUSAGE_THREAD, &usage);
  uint64_t cpu_ns = cl_system_ns(CLOCK_THREAD_CPUTIME_ID), now = cl_system_ns(CLOCK_MONOTONIC);
  bool known = own.read_at && cpu_ns > own.cpu_ns && usage.ru_nvcsw == own.sleeps;
  uint64_t passed = now - own.read_at, used = cpu_ns - own.cpu_ns;
  uint64_t lost = known && passed > used ? passed - used : 0;
  own.cpu_ns = cpu_ns;
  own.sleeps = usage.ru_nvcsw;
  own.read_at = now;
  if (!known || lost >= READ_EVERY_NS / 2)
    own.disturbed_at = now;
  own.next_read = now + (now - own.disturbed_at < CALM_NS ? READ_EVERY_NS : CALM_READ_EVERY_NS);
  errno = saved;
  return lost;
}

void cl_watch_burst(void) {
  own.burst_began = cl_system_ns(CLOCK_MONOTONIC);
  if (own.burst_began >= own.next_read)
    read_time_lost();
}

void cl_note_stall(void) {
  if (!own.read_at || cl_system_ns(CLOCK_MONOTONIC) < own.next_read)
    return;
  uint64_t lost = read_time_lost(), burst = own.read_at - own.burst_began;
  uint64_t stall = lost < burst ? lost : burst;
  if (stall >= SHORTEST_NS)
    cl_annotate(cl_self, CL_OP_STALL, &stall, sizeof stall);
}

bool cl_is_cpu_clock_too_costly(void) {
  if (++own.calls % DENSE_CALLS != 1)
    return false;
  uint64_t since = own.calls_since;
  own.calls_since = cl_system_ns(CLOCK_MONOTONIC);
  return own.calls_since - since < DENSE_CALLS * DENSE_NS;
}
