/* Calls made while the thread is already in one: by the library, which are
 * hidden; by a Fortran binding or a user's callback, which are recorded. Or the
 * thread only seems to be in one, since a longjmp, an exception or a switch of
 * coroutines has left it. */
#include <dlfcn.h>
#include <errno.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "bind.h"
#include "loans.h"
#include "message.h"
#include "modules.h"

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

cl_frame cl_current_frame(const cl_thread *t) {
  return t->place.fortran_frame ? (cl_frame){t->place.fortran_frame, t->place.fortran_caller}
                                : (cl_frame){t->place.frame, t->event->caller};
}

/* The stack may be gone, so the kernel reads it: this operation only compares a
 * word. AArch64 keeps a return address in no fixed place. */
bool cl_is_on_a_stack(cl_frame frame) {
#if defined(__x86_64__)
  int saved = errno;
  uint32_t unused;
  long compared = syscall(SYS_futex, frame.address - sizeof frame.caller, FUTEX_CMP_REQUEUE_PRIVATE,
                          0, 0L, &unused, (uint32_t)frame.caller);
  errno = saved;
  return compared >= 0;
#else
  return frame.address;
#endif
}

static bool is_of_class(uint16_t function, const char *class) {
  return strcmp(cl_functions[2 * function + 1], class) == 0;
}

static bool is_in_flight(const cl_thread *t) { return t->event->exit < t->event->enter; }

/* A wait that never returned may have ended any of its requests. */
static void abandon_requests(cl_thread *t) {
  if (!is_of_class(t->event->function, "completion"))
    return;
  cl_loan *loan = cl_current_loan(t);
  const uint64_t *handles = loan ? loan->handles : t->ring.awaited;
  for (uint64_t i = 0; i < (loan ? loan->count : t->ring.awaited_count); i++)
    cl_add(t, CL_OP_ABANDON)->request = handles[i];
  if (loan)
    loan->count = 0; /* a later wait from the same place may need no loan */
}

/* Counts a call that has been left. It failed, if it certainly cannot return. */
static void abandon(cl_thread *t, bool for_good) {
  if (is_in_flight(t)) {
    t->event->exit = t->event->enter;
    t->event->op = CL_OP_CALL;
    if (for_good)
      cl_fail(t);
    else
      cl_note("some calls were left by longjmp, an exception, a cancelled thread or a switch of "
              "coroutines: they are counted without their time and errors");
    if (t->event->enter == t->enclosing)
      cl_note("!communication that seemed to come from a callback is missing from the total time "
              "in communication, since the call around it never returned");
    abandon_requests(t);
    cl_publish(t);
  }
  t->place = (cl_place){.expected = CL_NO_FUNCTION};
  if (t->nesting)
    pop(t);
}

/* Abandons the calls that cannot enclose a new one, at a frame. */
static void abandon_left_calls(cl_thread *t, uintptr_t frame, bool is_local) {
  while (t->place.frame) {
    cl_frame open = cl_current_frame(t);
    bool is_known = t->place.fortran_frame || is_in_flight(t);
    bool for_good = frame == open.address || (is_known && !cl_is_on_a_stack(open));
    /* A large frame can lie over a left call without overwriting it. Unwinding is slow,
     * and a local call counts the same whether it is nested or not. */
    if (!for_good && frame < t->place.frame && (is_local || !is_known || !cl_is_off_the_path(open)))
      return;
    abandon(t, for_good);
  }
}

void cl_abandon_calls(cl_thread *t) {
  while (t->place.frame)
    abandon(t, false);
}

static bool is_at(const cl_place *place, uintptr_t frame) {
  return place->frame == frame || place->fortran_frame == frame;
}

cl_thread *cl_resume(uintptr_t frame) {
  static cl_event nowhere;
  static cl_thread stand_in = {
      .event = &nowhere, .batch_mask = UINT64_MAX, .ring = {.records = &nowhere}};
  cl_thread *t = cl_is_attached(cl_self) ? cl_self : cl_attach();
  bool is_open = t && is_at(&t->place, frame);
  for (unsigned i = 0; t && i < t->nesting; i++)
    is_open |= is_at(&t->outer[i].place, frame);
  if (!is_open) {
    cl_note("!coroutines switched inside calls: those calls are counted, but their time and bytes "
            "are missing");
    stand_in.place.expected = CL_NO_FUNCTION;
    return &stand_in;
  }
  while (!is_at(&t->place, frame))
    abandon(t, !cl_is_on_a_stack(cl_current_frame(t)));
  return t;
}

cl_thread *cl_admit(uint16_t function, uintptr_t caller, uintptr_t frame) {
  cl_thread *t = cl_self;
  if (!cl_is_attached(t))
    return cl_attach();
  if (frame < t->place.frame && !cl_is_callback(caller))
    return NULL;
  bool is_local = function == CL_NO_FUNCTION || is_of_class(function, "local");
  abandon_left_calls(t, frame, is_local);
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
  push(t);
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
  if (t->depth)
    cl_record_path(t, caller);
  return cl_begin(t, function, caller, frame, t->place.flags);
}

cl_thread *cl_fortran_enter_twin(uint16_t function, uintptr_t caller, uintptr_t frame,
                                 const char *name, int8_t *wrapped) {
  if (cl_self->place.expected == function)
    return NULL; /* a tool behind this one is passing the call on */
  if (CL_RARE(!*wrapped)) {
    int saved = errno;
    cl_module first = cl_module_of((uintptr_t)dlsym(RTLD_DEFAULT, name));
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

void cl_stop_and_leave(uintptr_t frame, bool failed) {
  cl_thread *t = cl_returned(frame);
  cl_stop(t, cl_ticks());
  if (failed)
    cl_fail(t);
  cl_leave(t);
}
