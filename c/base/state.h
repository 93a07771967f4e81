/* Whether this process records. */
#ifndef CL_STATE_H
#define CL_STATE_H

#include <stdbool.h>

typedef enum { CL_DORMANT, CL_STARTING, CL_RUNNING, CL_OFF } cl_state;

#pragma GCC visibility push(hidden)
/* Moves from one state to another, and reports whether it was in the first. The process
 * that leaves CL_DORMANT is the one that records. */
bool cl_advance(cl_state from, cl_state to);
bool cl_is_starting(void);

/* Reports whether nothing is recorded any more, so that nobody need wait. */
bool cl_is_off(void);
/* Reports whether this call was the one to do so. */
bool cl_turn_off(void);

/* Report whether this is the process that started the worker, and not its
 * child; and whether that worker runs too. Both are safe in a signal handler. */
bool cl_is_own_process(void);
bool cl_is_running(void);

/* Reports whether this copy of the profiler is to record nothing. */
bool cl_stands_aside(void);
#pragma GCC visibility pop

#endif
