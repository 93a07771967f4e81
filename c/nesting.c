/* Calls made while the thread is already in one: by the library, which are
 * hidden; by a Fortran binding or a user's callback, which are recorded. */
#include <string.h>

#include "message.h"
#include "record.h"

static void push(cl_thread *t) {
  __typeof__(&t->outer[0]) outer = &t->outer[t->nesting++];
  cl_choose_paths(t);
  outer->place = t->place;
  outer->event = *t->event;
  outer->awaited_count = t->ring.awaited_count;
  memcpy(outer->awaited, t->ring.awaited, outer->awaited_count * sizeof *outer->awaited);
  t->event->exit = t->event->enter;
  t->place = (cl_place){.expected = CL_NO_FUNCTION, .flags = CL_NESTED};
}

static void pop(cl_thread *t) {
  __typeof__(&t->outer[0]) outer = &t->outer[--t->nesting];
  cl_choose_paths(t);
  t->place = outer->place;
  *t->event = outer->event;
  t->ring.awaited_count = outer->awaited_count;
  memcpy(t->ring.awaited, outer->awaited, outer->awaited_count * sizeof *outer->awaited);
}

static void leave_slowly(cl_thread *t) {
  if (t->nesting)
    pop(t);
  else
    cl_begin_burst();
}

/* Ends a call that an exception or a longjmp out of an error handler left. */
static void abandon(cl_thread *t) {
  if (t->event->exit < t->event->enter) {
    t->event->exit = t->event->enter;
    cl_fail(t);
    cl_publish(t);
  }
  t->place = (cl_place){.expected = CL_NO_FUNCTION};
  if (t->nesting)
    pop(t);
}

/* Reports whether the call that a thread seems to be in has left the stack: a
 * new one is no deeper, or its return address has been overwritten. */
static bool is_gone(const cl_thread *t, uintptr_t frame) {
  const cl_place *in = &t->place;
  if (frame >= in->frame)
    return true;
#if defined(__x86_64__)
  if (in->fortran_frame)
    return ((const uintptr_t *)in->fortran_frame)[-1] != in->fortran_caller;
  if (t->event->exit < t->event->enter)
    return ((const uintptr_t *)in->frame)[-1] != t->event->caller;
#endif
  return false;
}

cl_thread *cl_admit(uint16_t function, uintptr_t caller, uintptr_t frame) {
  cl_thread *t = cl_self;
  if (!cl_is_attached(t))
    return cl_attach();
  while (t->place.frame && is_gone(t, frame))
    abandon(t);
  if (!t->place.frame)
    return t;
  /* OpenSHMEM has no callbacks. */
  if (function >= CL_MPI_FUNCTIONS && t->event->function >= CL_MPI_FUNCTIONS)
    return NULL;
  if (!cl_is_callback(caller))
    return NULL;
  if (t->nesting == CL_MAX_NESTING) {
    cl_note("!calls from callbacks nested more than %d deep were not recorded", CL_MAX_NESTING);
    return NULL;
  }
  push(t);
  return t;
}

static cl_thread *enter_slowly(uint16_t function, uintptr_t caller, uintptr_t frame) {
  cl_thread *t = cl_self;
  if (t->place.expected == function) {
    t->place.expected = CL_NO_FUNCTION;
    caller = t->place.fortran_caller;
  } else if (!(t = cl_admit(function, caller, frame))) {
    return NULL;
  }
  if (t->between_calls && !t->nesting)
    t->between_calls();
  if (t->counting && !t->nesting)
    cl_end_burst(function);
  if (t->depth)
    cl_record_path(t, caller);
  return cl_begin(t, function, caller, frame, t->place.flags);
}

void cl_fortran_leave_slowly(cl_thread *t) {
  if (CL_RARE(!t))
    return;
  if (CL_RARE(t->place.expected != CL_NO_FUNCTION)) { /* the binding needed no C function */
    enter_slowly(t->place.expected, 0, t->place.frame);
    t->event->enter = t->event->exit = cl_ticks();
    cl_publish(t);
  }
  t->place.frame = t->place.fortran_frame = 0;
  if (CL_RARE(t->slow_leave))
    leave_slowly(t);
}

cl_thread *cl_enter(uint16_t function, uintptr_t caller, uintptr_t frame) {
  cl_thread *t = cl_self;
  return cl_is_free(t) ? cl_begin(t, function, caller, frame, 0)
                       : enter_slowly(function, caller, frame);
}

void cl_leave(cl_thread *t) {
  cl_leave_to(t, t->place.fortran_frame);
  if (CL_RARE(t->slow_leave) && !t->place.fortran_frame)
    leave_slowly(t);
}

cl_thread *cl_enter_and_start(uint16_t function, uintptr_t caller, uintptr_t frame) {
  cl_thread *t = cl_enter(function, caller, frame);
  if (t) {
    cl_aim_nowhere(t->event);
    cl_start(t, cl_ticks());
  }
  return t;
}

void cl_stop_and_leave(cl_thread *t, bool failed) {
  if (!t)
    return;
  cl_stop(t, cl_ticks());
  if (failed)
    cl_fail(t);
  cl_leave(t);
}
