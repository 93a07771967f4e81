/* Go ends the process when it cannot get memory or a thread. So the build sends
 * its requests for both to go_resources.c, where a refusal ends only the
 * recording. */
#ifndef CL_GO_RESOURCES_H
#define CL_GO_RESOURCES_H

#include <stdbool.h>

#pragma GCC visibility push(hidden)
/* Takes the threads that Go will need, and a reserve of memory. Returns what is
 * missing, or null. If Go is refused something later and cannot go on, its thread
 * calls stop, and then sleeps for good. */
const char *cl_provide_for_go(void (*stop)(const char *reason));

/* Reports whether Go has had to use the reserve, which is meant for one last save. */
bool cl_go_is_on_reserve(void);

#define CL_SHORT_OF_MEMORY "the profiler could get no more memory; see ulimit -v, -d and -l"
#pragma GCC visibility pop

#endif
