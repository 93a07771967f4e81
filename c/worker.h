/* The one thread that calls Go, and how the others wait for it. */
#ifndef CL_WORKER_H
#define CL_WORKER_H

#include <stdbool.h>

#include "shared.h"

#pragma GCC visibility push(hidden)
/* Starts the worker, once, after the real init has returned. */
void cl_start_worker(int rank, int world_size);

/* Reports whether nothing is recorded any more, so that nobody need wait. */
bool cl_is_off(void);
void cl_turn_off(void);

/* Report whether this is the process that started the worker, and not its
 * child; and whether that worker runs too. Both are safe in a signal handler. */
bool cl_is_own_process(void);
bool cl_is_running(void);

/* Wakes the worker, and waits until it has consumed a ring up to a position. */
void cl_await_drain(cl_ring *ring, uint64_t position);

/* Has the worker save the profile, and waits a bounded time for it. Returns
 * true if the rank had yet to finalize. Safe in a signal handler. */
bool cl_save(int reason, int code);

/* golang.c: says why Go must not start in this process, or returns null. */
const char *cl_obstacle_to_go(void);

/* Starts the Go runtime from this thread, or says why it cannot. go_resources.h
 * explains stop. */
const char *cl_start_go(void (*stop)(const char *reason));

/* signals.c */
void cl_watch_signals(void);
void cl_unwatch_signals(void);

/* ending.c */
extern bool cl_exit_finalizes; /* after start_pes, a normal exit does */
void cl_watch_process(void);

/* Saves for a rank that is about to end. Safe in a signal handler. */
void cl_save_last(int reason, int code);

/* Gives another thread that is ending the rank a bounded time to finish. Safe in
 * a signal handler. */
void cl_yield_to_ending(void);

/* stalls.c: at the start of a burst; at its end; and once for each call, to learn
 * whether calls are so dense that the watch would slow them. */
void cl_watch_burst(void);
void cl_note_stall(void);
bool cl_is_cpu_clock_too_costly(void);
#pragma GCC visibility pop

#endif
