/* The save of a rank that is about to end. */
#ifndef CL_LAST_SAVE_H
#define CL_LAST_SAVE_H

#pragma GCC visibility push(hidden)
/* Saves for a rank that is about to end. Safe in a signal handler. */
void cl_save_last(int reason, int code);

/* Gives another thread that is ending the rank a bounded time to finish. Safe in
 * a signal handler. */
void cl_yield_to_ending(void);
#pragma GCC visibility pop

#endif
