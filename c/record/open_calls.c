#include "record/open_calls.h"

#include <string.h>

#include "base/message.h"
#include "base/tables.h"
#include "record/callers.h"
#include "record/loans.h"
#include "record/ring.h"
#include "record/thread.h"

void cl_push_call(cl_thread *t) {
  __typeof__(&t->outer[0]) outer = &t->outer[t->nesting++];
  cl_choose_paths(t);
  outer->place = t->place;
  outer->event = *t->event;
  outer->awaited_count = t->ring.awaited_count;
  memcpy(outer->awaited, t->ring.awaited, outer->awaited_count * sizeof *outer->awaited);
  t->event->exit = t->event->enter;
  t->place = (cl_place){.expected = CL_NO_FUNCTION, .flags = CL_NESTED};
}

void cl_pop_call(cl_thread *t) {
  __typeof__(&t->outer[0]) outer = &t->outer[--t->nesting];
  cl_choose_paths(t);
  t->place = outer->place;
  *t->event = outer->event;
  t->ring.awaited_count = outer->awaited_count;
  memcpy(t->ring.awaited, outer->awaited, outer->awaited_count * sizeof *outer->awaited);
}

/* A wait that never returned may have ended any of its requests. */
static void abandon_requests(cl_thread *t) {
  if (!cl_is_of_class(t->event->function, "completion"))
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
  if (cl_is_in_flight(t)) {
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
  t->poll = (cl_poll){0}; /* it may be half written */
  t->place = (cl_place){.expected = CL_NO_FUNCTION};
  if (t->nesting)
    cl_pop_call(t);
}

void cl_abandon_left_calls(cl_thread *t, uintptr_t frame, bool is_local) {
  while (t->place.frame) {
    cl_frame open = cl_current_frame(t);
    bool is_known = t->place.fortran_frame || cl_is_in_flight(t);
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

cl_thread *cl_resume_in(cl_thread *t, uintptr_t frame) {
  static cl_event nowhere; /* it began at tick 0, and so is too long to be a repeat */
  static cl_thread stand_in = {
      .event = &nowhere, .batch_mask = UINT64_MAX, .ring = {.records = &nowhere}};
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
