/* The clock of the records: the CPU's counter where it can be trusted. */
#ifndef CL_CLOCK_H
#define CL_CLOCK_H

#include <stdbool.h>
#include <time.h>

#include "base/shared.h"

#pragma GCC visibility push(hidden)
extern bool cl_counter_usable;

/* Chooses the clock and notes moment 0. Called once, before the first record. */
void cl_clock_start(void);
uint64_t cl_system_ns(clockid_t clock);
cl_clock cl_clock_now(void);
#pragma GCC visibility pop

CL_INLINE uint64_t cl_counter(void) {
#if defined(__x86_64__)
  return __builtin_ia32_rdtsc();
#else
  uint64_t ticks;
  __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
  return ticks;
#endif
}

CL_INLINE uint64_t cl_ticks(void) {
  return CL_RARE(!cl_counter_usable) ? cl_system_ns(CLOCK_MONOTONIC) : cl_counter();
}

#endif
