/* The calls that a thread is in, or only seems to be in since a longjmp, an
 * exception or a switch of coroutines has left them. */
#ifndef CL_OPEN_CALLS_H
#define CL_OPEN_CALLS_H

#include "record/thread.h"

#pragma GCC visibility push(hidden)
/* Set the latest call aside for one that its callback makes, and take it up again. */
void cl_push_call(cl_thread *t);
void cl_pop_call(cl_thread *t);

/* Counts the calls that cannot enclose a new one, at a frame. */
void cl_abandon_left_calls(cl_thread *t, uintptr_t frame, bool is_local);
/* Counts the calls that a thread was in when it ended. */
void cl_abandon_calls(cl_thread *t);

/* Finds the call of a wrapper that is not the thread's latest. If that call has been
 * given up, the result is a stand-in whose records go nowhere. */
cl_thread *cl_resume_in(cl_thread *t, uintptr_t frame);
#pragma GCC visibility pop

#endif
