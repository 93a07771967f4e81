/* The runtime's own allocations, for COMMLENS_MEMORY=runtime. */
#ifndef CL_ALLOCATIONS_H
#define CL_ALLOCATIONS_H

#include <stdbool.h>

#pragma GCC visibility push(hidden)
/* Begins to watch the allocator, once, if the setting asks. */
void cl_watch_allocations(void);
#pragma GCC visibility pop

#endif
