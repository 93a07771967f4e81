/* The one thread that calls Go, and how the others wait for it. */
#ifndef CL_WORKER_H
#define CL_WORKER_H

#include <stdbool.h>

#include "base/shared.h"

#pragma GCC visibility push(hidden)
/* Starts the worker, and waits until it runs or has failed. Reports whether it
 * has left threads running. */
bool cl_start_worker(void);

/* Wakes the worker, and waits until it has consumed a ring up to a position. */
void cl_await_drain(cl_ring *ring, uint64_t position);

/* Has the worker save the profile, and waits a bounded time for it. Returns
 * true if the rank had yet to finalize. Safe in a signal handler. */
bool cl_save(int reason, int code);
#pragma GCC visibility pop

#endif
