/* The profiler's own threads. */
#ifndef CL_THREADS_H
#define CL_THREADS_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#include "base/shared.h"

/* The name of them all. */
#define CL_THREAD_NAME "commlens"

#pragma GCC visibility push(hidden)
/* The kernel's ids of the worker, and of the threads that are started for Go during init. */
extern pid_t cl_first_threads[1 + CL_GO_THREADS];

/* Returns the address space of one thread. The C library keeps a copy of the
 * program's thread-local variables in every stack, and those can be large. */
size_t cl_stack_bytes(void);

/* Starts a thread that blocks every signal. Returns false if it cannot. */
bool cl_start_thread(void *(*function)(void *), void *argument);

/* Waits until the threads of a start that has failed are gone. */
void cl_await_threads(void);

/* Returns the lowest address of the stack of a thread that was started so. */
void *cl_own_stack(void);

/* Gives this thread, and those that it starts, descriptors of their own. The
 * program then neither sees them nor can close them. Only stderr is kept. */
void cl_leave_descriptors(void);
#pragma GCC visibility pop

#endif
