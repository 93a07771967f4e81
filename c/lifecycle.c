#include "lifecycle.h"

#include <string.h>

#include "worker.h"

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

/* Publishes the call so far, and begins its record again. */
static void publish_ahead(cl_thread *t, uint8_t op) {
  cl_event call = *t->event;
  t->event->op = op;
  t->event->enter = t->event->exit = cl_ticks();
  cl_publish(t);
  cl_begin(t, call.function, call.caller, t->place.frame, call.flags);
}

void cl_finalizing(cl_thread *t) {
  publish_ahead(t, CL_OP_FINALIZING);
  cl_save(CL_SAVE_FINALIZE, 0);
}

void cl_aborting(cl_thread *t, int code) {
  publish_ahead(t, CL_OP_CALL);
  t->event->flags |= CL_CONTINUED; /* should it return after all */
  cl_save_last(CL_SAVE_ABORT, code);
}

bool cl_is_outermost(uint16_t function) {
  if (cl_is_expected(function))
    return true;
  cl_thread *t = cl_is_attached(cl_self) ? cl_self : cl_attach();
  return t && !t->place.frame && (t->place.direct = true);
}
