#include "record/nesting.h"

#include <dlfcn.h>
#include <errno.h>

#include "base/clock.h"
#include "base/message.h"
#include "base/modules.h"
#include "base/tables.h"
#include "record/attach.h"
#include "record/callers.h"
#include "record/counters.h"
#include "record/open_calls.h"
#include "record/ring.h"
#include "record/thread.h"

static void leave_slowly(cl_thread *t) {
  if (t->nesting)
    cl_pop_call(t);
  else
    cl_begin_burst();
}

cl_thread *cl_admit(uint16_t function, uintptr_t caller, uintptr_t frame) {
  cl_thread *t = cl_self;
  if (!cl_is_attached(t))
    return cl_attach();
  if (frame < t->place.frame && !cl_is_callback(caller))
    return NULL;
  if (t->place.folding && frame < t->place.frame) { /* a signal's handler runs, or has jumped out */
    if (!cl_is_off_the_path(cl_current_frame(t)))
      return NULL;
    cl_abandon_left_calls(t, cl_current_frame(t).address, false);
  }
  bool is_local = function == CL_NO_FUNCTION || cl_is_of_class(function, "local");
  cl_abandon_left_calls(t, frame, is_local);
  if (!t->place.frame)
    return t;
  /* OpenSHMEM has no callbacks. */
  if (function >= CL_MPI_FUNCTIONS && function != CL_NO_FUNCTION &&
      t->event->function >= CL_MPI_FUNCTIONS)
    return NULL;
  if (t->nesting == CL_MAX_NESTING) {
    cl_note("!calls from callbacks nested more than %d deep were not recorded", CL_MAX_NESTING);
    return NULL;
  }
  cl_push_call(t);
  if (!is_local)
    t->enclosing = t->outer[0].event.enter;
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
  if (t->reads_stack)
    caller = cl_record_path(t, caller);
  return cl_begin(t, function, caller, frame, t->place.flags);
}

cl_thread *cl_fortran_enter_twin(uint16_t function, uintptr_t caller, uintptr_t frame,
                                 unsigned symbol) {
  static int8_t answers[CL_SYMBOLS]; /* 0 until it is known */
  int8_t *wrapped = &answers[symbol];
  if (cl_self->place.expected == function)
    return NULL; /* a tool behind this one is passing the call on */
  if (CL_RARE(!*wrapped)) {
    int saved = errno;
    cl_module first = cl_module_of((uintptr_t)dlsym(RTLD_DEFAULT, cl_symbol_names[symbol] + 1));
    *wrapped = first.path && !first.is_self ? 1 : -1;
    errno = saved;
  }
  return cl_fortran_enter(*wrapped > 0 ? function : CL_NO_FUNCTION, caller, frame);
}

void cl_fortran_leave_slowly(uintptr_t frame) {
  cl_thread *t = cl_returned(frame);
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
  return cl_is_free(t) || cl_is_free_for(t, caller) ? cl_begin(t, function, caller, frame, 0)
                                                    : enter_slowly(function, caller, frame);
}

void cl_leave(cl_thread *t) {
  cl_return_to(t, t->place.fortran_frame);
  cl_publish(t);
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

void cl_stop_and_leave(uintptr_t frame, bool failed) {
  cl_thread *t = cl_returned(frame);
  cl_stop(t, cl_ticks());
  if (failed)
    cl_fail(t);
  cl_leave(t);
}

cl_thread *cl_resume(uintptr_t frame) { return cl_resume_in(cl_attached_self(), frame); }
