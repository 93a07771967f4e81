/* The ways, other than finalize and signals, in which a rank or its code ends:
 * exit, fork, the main thread's own exit, and dlclose. */
#ifndef CL_ENDING_H
#define CL_ENDING_H

#include <stdbool.h>

#pragma GCC visibility push(hidden)
extern bool cl_exit_finalizes; /* after start_pes, a normal exit does */
void cl_watch_process(void);
#pragma GCC visibility pop

#endif
