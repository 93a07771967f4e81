#include "base/clock.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/shared.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

bool cl_counter_usable;

static bool counter_is_steady(void) {
#if defined(__x86_64__)
  unsigned a, b, c, d;
  if (!__get_cpuid(0x80000007, &a, &b, &c, &d) || !(d & 1u << 8))
    return false;
  /* The kernel withdraws the counter when it finds that the cores disagree. */
  int file = open("/sys/devices/system/clocksource/clocksource0/available_clocksource",
                  O_RDONLY | O_CLOEXEC);
  if (file < 0)
    return true;
  char sources[256] = "";
  bool offered = read(file, sources, sizeof sources - 1) <= 0 || strstr(sources, "tsc ");
  close(file);
  return offered;
#else
  return true;
#endif
}

uint64_t cl_system_ns(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* Of a few tries, the quickest pairs the two clocks best. */
cl_clock cl_clock_now(void) {
  cl_clock best = {0, 0};
  uint64_t least = UINT64_MAX;
  for (int i = 0; i < 3; i++) {
    uint64_t before = cl_ticks(), ns = cl_system_ns(CLOCK_MONOTONIC), after = cl_ticks();
    if (after - before <= least) {
      least = after - before;
      best = (cl_clock){after, ns};
    }
  }
  return best;
}

void cl_clock_start(void) {
  cl_counter_usable = counter_is_steady();
  cl_shared.start = cl_clock_now();
  cl_shared.start_unix_ns = (int64_t)cl_system_ns(CLOCK_REALTIME);
}
