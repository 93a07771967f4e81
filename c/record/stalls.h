/* In a trace, the time for which a computing thread was kept off its CPU. A
 * skeleton would otherwise take that for work.
 *
 * The thread's CPU clock costs two microseconds, so it is read only when a long
 * time has passed, as it has after every stall that matters; and less often while
 * the thread keeps its CPU. */
#ifndef CL_STALLS_H
#define CL_STALLS_H

#include <stdbool.h>

#pragma GCC visibility push(hidden)
/* At the start of a burst; at its end; and once for each call, to learn
 * whether calls are so dense that the watch would slow them. */
void cl_watch_burst(void);
void cl_note_stall(void);
bool cl_is_cpu_clock_too_costly(void);
#pragma GCC visibility pop

#endif
