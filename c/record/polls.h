/* A thread that waits by polling makes one call over and over. Only the times of such
 * calls are kept, ten to a record: see Repeats in profiler/rank/event. */
#ifndef CL_POLLS_H
#define CL_POLLS_H

#include "record/ring.h"
#include "record/thread.h"

CL_INLINE void cl_add_repeat(cl_event *repeats, int32_t count, uint64_t gap, uint64_t ticks) {
  uint16_t times[] = {(uint16_t)gap, (uint16_t)ticks};
  __builtin_memcpy((char *)repeats + offsetof(cl_event, caller) + (size_t)count * sizeof times,
                   times, sizeof times);
  CL_STORE(repeats->peer, count + 1);
}

/* Several threads need a record for each call, to be merged in order. The last record
 * of a batch never grows, since the ring may change its size there. */
CL_INLINE void cl_fold_or_publish(cl_thread *t, uint16_t function) {
  cl_event *e = t->event;
  cl_poll *last = &t->poll;
  uint64_t began = last->exit, gap = e->enter - began, ticks = e->exit - e->enter;
  last->exit = e->exit;
  bool repeats = last->head == t->ring.head && last->caller == e->caller && last->op == e->op &&
                 last->function == function && !e->flags && (gap | ticks) <= UINT16_MAX &&
                 t->place.folding;
  if (repeats && last->room) {
    /* Unlike e - 1, this lies in the ring whatever a signal's handler has done. */
    cl_event *latest = &t->ring.records[(t->ring.head - 1) & t->ring.mask];
    latest->exit = e->exit;
    cl_add_repeat(latest, CL_MAX_REPEATS - last->room--, gap, ticks);
    /* The next call takes this record, and must be in flight even if it begins in this tick. */
    e->enter = 0;
    CL_STORE(e->exit, 0);
    return;
  }
  if (repeats && (t->ring.head + 1) & t->batch_mask) {
    e->flags = CL_CONTINUED;
    e->op = CL_OP_REPEATS;
    e->function = last->op;
    e->enter = began;
    cl_add_repeat(e, 0, gap, ticks);
    last->room = CL_MAX_REPEATS - 1;
    last->head++;
  } else if (e->op <= CL_OP_EMPTY && !e->flags) {
    *last = (cl_poll){t->ring.head + 1, e->exit, e->caller, 0, function, e->op};
  }
  cl_publish(t);
}

/* cl_publish for a test or probe, before its wrapper leaves its place. A call from a signal's
 * handler is hidden meanwhile, since it would move the records that are being written. */
CL_INLINE void cl_publish_poll(cl_thread *t, uint16_t function) {
  t->place.folding = !CL_LOAD(cl_has_several_rings);
  __atomic_signal_fence(__ATOMIC_SEQ_CST);
  cl_fold_or_publish(t, function);
  __atomic_signal_fence(__ATOMIC_SEQ_CST);
  t->place.folding = false;
}

#endif
