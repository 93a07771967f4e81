/* The one log of all threads' allocations, whose order tells the worker which
 * use of an address a free belongs to. */
#ifndef CL_ALLOCATION_LOG_H
#define CL_ALLOCATION_LOG_H

#include "base/shared.h"

#pragma GCC visibility push(hidden)
/* None of these calls the allocator. */
extern bool cl_log_is_open;
bool cl_open_log(void);
/* Appends a record, with a text as its payload unless that is null. */
void cl_log(cl_event record, const char *text);
/* Waits while the worker is far behind. */
void cl_pace_log(void);
/* The set of the blocks that are the runtime's. */
bool cl_mark(const void *block);
bool cl_unmark(const void *block); /* reports whether it was marked */
#pragma GCC visibility pop

#endif
