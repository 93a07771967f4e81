/* The address space that the profiler may take. Under ulimit -v or -d, that is a
 * twentieth of the limit, so a job that has 5% to spare never misses it. */
#ifndef CL_BUDGET_H
#define CL_BUDGET_H

#include <stdbool.h>
#include <stddef.h>

#pragma GCC visibility push(hidden)
/* Returns how many more bytes the profiler may map. */
size_t cl_budget_left(void);

/* Maps zeroed memory, at an address unless that is null. Returns null if the
 * budget or the system refuses, or the address is in use. These two call
 * nothing that an MPI hooks, and leave errno alone. */
void *cl_map(void *address, size_t bytes);
void cl_unmap(void *memory, size_t bytes);
#pragma GCC visibility pop

#endif
