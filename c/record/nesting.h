/* The ways into and out of a call that the quick wrappers leave to others: above all,
 * for a thread that is already in one. The library's own calls are then hidden;
 * those of a Fortran binding or a user's callback are recorded. */
#ifndef CL_NESTING_H
#define CL_NESTING_H

#include "record/python.h"
#include "record/ring.h"
#include "record/thread.h"

#pragma GCC visibility push(hidden)
/* Returns null for a call that is not to be recorded. */
cl_thread *cl_enter(uint16_t function, uintptr_t caller, uintptr_t frame);
void cl_leave(cl_thread *t);
/* Returns the thread, free for a new call, if that call is the user's. */
cl_thread *cl_admit(uint16_t function, uintptr_t caller, uintptr_t frame);
void cl_fortran_leave_slowly(uintptr_t frame);
/* cl_fortran_enter for a pmpi_ name, whose binding may call the C function by its MPI_
 * name. That call is hidden, unless another tool has wrapped the Fortran function. */
cl_thread *cl_fortran_enter_twin(uint16_t function, uintptr_t caller, uintptr_t frame,
                                 unsigned symbol);

/* The whole of a call that is only timed, out of line: there are hundreds. */
cl_thread *cl_enter_and_start(uint16_t function, uintptr_t caller, uintptr_t frame);
void cl_stop_and_leave(uintptr_t frame, bool failed);

/* cl_resume_in, for this thread. */
cl_thread *cl_resume(uintptr_t frame);
#pragma GCC visibility pop

CL_INLINE cl_thread *cl_begin(cl_thread *t, uint16_t function, uintptr_t caller, uintptr_t frame,
                              uint8_t flags) {
  cl_event *e = t->event;
  t->place.frame = frame;
  e->caller = caller;
  e->function = function;
  e->op = CL_OP_CALL;
  e->flags = flags;
  return t;
}

/* From here to cl_stop, a snapshot shows the record as in flight. */
CL_INLINE void cl_start(cl_thread *t, uint64_t tick) { CL_STORE(t->event->enter, tick); }

CL_INLINE void cl_stop(cl_thread *t, uint64_t tick) { t->event->exit = tick; }

CL_INLINE void cl_return_to(cl_thread *t, uintptr_t frame) {
  t->place.direct = false;
  t->place.frame = frame;
}

/* A coroutine can move to another thread inside a call, so the compiler must not
 * reuse the address of cl_self. On x86-64 it never forms that address. */
#if defined(__x86_64__)
CL_INLINE
#else
__attribute__((noipa, unused)) static
#endif
cl_thread *cl_self_again(void) { return cl_self; }

/* Returns the thread after the real call, in which a callback may have left another
 * call by longjmp, or a coroutine may have switched. */
CL_INLINE cl_thread *cl_returned(uintptr_t frame) {
  cl_thread *t = cl_self_again();
  return CL_RARE(t->place.frame != frame) ? cl_resume(frame) : t;
}

CL_INLINE bool cl_is_free(const cl_thread *t) {
  return !CL_RARE(t->place.frame) && !CL_RARE(t->may_be_slow);
}

/* Reports whether a thread that is not cl_is_free can take this call as if it were. */
CL_INLINE bool cl_is_free_for(const cl_thread *t, uintptr_t caller) {
  return !t->slow_enter && !t->place.frame && !cl_is_in_mpi4py(caller);
}

/* A Fortran entry touches no argument. It notes its caller and calls the real
 * binding, whose call of the expected C function is then recorded. */
CL_INLINE cl_thread *cl_fortran_enter(uint16_t function, uintptr_t caller, uintptr_t frame) {
  cl_thread *t = cl_self;
  if (CL_RARE(t->place.frame) && !(t = cl_admit(function, caller, frame)))
    return NULL;
  t->place.frame = t->place.fortran_frame = frame;
  t->place.fortran_caller = caller;
  t->place.expected = function;
  return t;
}

#endif
