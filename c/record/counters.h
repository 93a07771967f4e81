/* Reading a thread's performance counters around each burst of computation. */
#ifndef CL_COUNTERS_H
#define CL_COUNTERS_H

#include <stdint.h>

#pragma GCC visibility push(hidden)
/* A call that is not local ends one burst and begins the next. */
void cl_end_burst(uint16_t function);
void cl_begin_burst(void);
void cl_close_counters(void);
#pragma GCC visibility pop

#endif
