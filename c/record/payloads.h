/* Texts, and the ranges in which both MPI and OpenSHMEM describe a group. */
#ifndef CL_PAYLOADS_H
#define CL_PAYLOADS_H

#include "record/thread.h"

/* A list of world ranks on its way into a payload. */
typedef struct {
  int32_t first, stride, count; /* the range that is still open */
  int32_t ranges;               /* how many are written */
} cl_members;

#pragma GCC visibility push(hidden)
void cl_add_member(cl_thread *t, cl_members *members, int32_t rank);
void cl_end_members(cl_thread *t, cl_members *members);
void cl_add_text(cl_thread *t, uint8_t op, uint64_t object, const char *text);
#pragma GCC visibility pop

#endif
