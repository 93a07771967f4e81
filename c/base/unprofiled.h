/* Why a process leaves no profile. */
#ifndef CL_UNPROFILED_H
#define CL_UNPROFILED_H

#include <stdbool.h>

#pragma GCC visibility push(hidden)
/* Warns as cl_warn_once does, and lets `commlens run` know the cause too. */
void cl_warn_unprofiled(const char *format, ...) __attribute__((format(printf, 1, 2)));
extern bool cl_has_explained; /* since that was called */

/* Lets only `commlens run` know a cause. */
void cl_tell_the_tool(const char *cause);
#pragma GCC visibility pop

#endif
