#include "record/payloads.h"

#include <string.h>

#include "record/ring.h"
#include "record/thread.h"

void cl_end_members(cl_thread *t, cl_members *members) {
  if (members->count) {
    int32_t range[] = {members->first, members->stride, members->count};
    cl_add_data(t, range, sizeof range);
    members->ranges++;
  }
  members->count = 0;
}

void cl_add_member(cl_thread *t, cl_members *members, int32_t rank) {
  if (members->count == 1 && (rank < 0) == (members->first < 0))
    members->stride = rank - members->first;
  if (members->count && (rank < 0) == (members->first < 0) &&
      rank == members->first + (int64_t)members->stride * members->count) {
    members->count++;
    return;
  }
  cl_end_members(t, members);
  *members = (cl_members){rank, 1, 1, members->ranges};
}

void cl_add_text(cl_thread *t, uint8_t op, uint64_t object, const char *text) {
  cl_add_data(t, text, strnlen(text, 1024));
  cl_add(t, op)->object = object;
}
