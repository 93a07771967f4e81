/* A module can ask whether a function exists through a weak reference, as mpi4py
 * does. The profiler has a stub for every function of every MPI, so the loader
 * says yes to all. This file corrects the answers. */
#ifndef CL_WEAK_H
#define CL_WEAK_H

#include <stdbool.h>

#pragma GCC visibility push(hidden)
/* Clears each weak reference to the stub of a function that does not exist. */
void cl_clear_weak_references(bool (*exists)(const char *name));
#pragma GCC visibility pop

#endif
