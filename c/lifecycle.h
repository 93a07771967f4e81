/* What the wrappers of init, finalize and abort share, and the ranges in which
 * both MPI and OpenSHMEM describe a group. */
#ifndef CL_LIFECYCLE_H
#define CL_LIFECYCLE_H

#include "record.h"

/* A list of world ranks on its way into a payload. */
typedef struct {
  int32_t first, stride, count; /* the range that is still open */
  int32_t ranges;               /* how many are written */
} cl_members;

#pragma GCC visibility push(hidden)
void cl_add_member(cl_thread *t, cl_members *members, int32_t rank);
void cl_end_members(cl_thread *t, cl_members *members);
void cl_add_text(cl_thread *t, uint8_t op, uint64_t object, const char *text);

/* Saves the profile before a real finalize, which may hang or crash. */
void cl_finalizing(cl_thread *t);

/* Records a call that will not return, and saves the profile. */
void cl_aborting(cl_thread *t, int code);

/* Prepares a thread for a lifecycle call through PMPI_ or pshmem_, which is
 * recorded unless another call encloses it. */
bool cl_is_outermost(uint16_t function);
#pragma GCC visibility pop

#endif
