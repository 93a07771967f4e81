/* The path of one call, on the application's thread. A wrapper reads:
 *
 *   t = cl_enter(...);  say what the call is about to do;
 *   cl_start(t, cl_ticks());  the real call;  t = cl_returned(...);  cl_stop(t, cl_ticks());
 *   say what it did;  cl_leave(t);
 *
 * The commonest calls have a second, quick wrapper for a thread that cl_is_free,
 * and a third for Fortran. Those need cl_begin, cl_counter, cl_return_to
 * and cl_publish alone.
 *
 * Nothing here takes a lock, allocates or changes errno. */
#ifndef CL_RECORD_H
#define CL_RECORD_H

#include "record/nesting.h"
#include "record/polls.h"
#include "record/ring.h"
#include "record/thread.h"

/* Reports whether a call is the one that a Fortran entry waits for, and no more. */
CL_INLINE bool cl_is_only_expected(const cl_thread *t, uint16_t function) {
  return t->place.expected == function && !t->slow_enter;
}

CL_INLINE void cl_begin_expected(cl_thread *t, uint16_t function, uintptr_t frame) {
  t->place.expected = CL_NO_FUNCTION;
  cl_begin(t, function, t->place.fortran_caller, frame, t->place.flags);
}

CL_INLINE cl_event *cl_aim(cl_thread *t, uint8_t op, uint64_t object, int32_t peer, int32_t tag) {
  cl_event *e = t->event;
  e->op = op;
  e->object = object;
  e->peer = peer;
  e->detail = (uint32_t)tag;
  return e;
}

CL_INLINE void cl_together(cl_thread *t, uint64_t object, int32_t root) {
  cl_aim(t, CL_OP_COLLECTIVE, object, root, 0)->bytes = 0;
}

CL_INLINE void cl_fortran_leave(uintptr_t frame) {
  cl_thread *t = cl_self_again();
  if (CL_RARE(t->place.frame != frame || t->place.expected != CL_NO_FUNCTION || t->slow_leave))
    cl_fortran_leave_slowly(frame);
  else
    t->place.frame = t->place.fortran_frame = 0;
}

/* Reports whether a call of a PMPI_ function is one that Fortran made. */
CL_INLINE bool cl_is_expected(uint16_t function) {
  cl_thread *t = cl_self;
  return t->place.expected == function && (t->place.direct = true);
}

/* Any handle as a number: an int in MPICH, a pointer elsewhere. */
#define CL_HANDLE(handle)                                                                          \
  (sizeof(handle) == 4 ? (uint32_t)(uintptr_t)(handle) : (uintptr_t)(handle))

CL_INLINE void cl_moved(cl_thread *t, uint64_t given, uint64_t obtained) {
  t->event->bytes = given;
  t->event->detail = obtained;
}

CL_INLINE void cl_relate(cl_thread *t, uint8_t op, uint64_t object, uint64_t made) {
  cl_event *e = cl_add(t, op);
  e->object = object;
  e->request = made;
}

#endif
