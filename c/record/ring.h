/* Each thread's ring: making it, reusing it, and waiting for room in it. */
#ifndef CL_RING_H
#define CL_RING_H

#include "record/thread.h"

#pragma GCC visibility push(hidden)
extern bool cl_has_several_rings;
/* Returns the state of a thread that has ended, or a new one; or null. */
cl_thread *cl_take_ring(void);
/* Moves on to the next batch, once there is room for it. */
void cl_hand_over(cl_thread *t);
void cl_freeze_rings(void);
/* Adds a payload to the call, for the next record that cl_add makes. */
void cl_add_data(cl_thread *t, const void *data, size_t length);
/* Publishes a record that is no call, with a payload, from anywhere. The thread may be null. */
void cl_annotate(cl_thread *t, uint8_t op, const void *data, size_t length);
#pragma GCC visibility pop

/* The next record follows from the head alone, so it lies in the ring wherever a
 * signal's handler makes a call. */
CL_INLINE void cl_publish(cl_thread *t) {
  uint64_t head = t->ring.head + 1;
  t->event = &t->ring.records[head & t->ring.mask];
  __builtin_prefetch(t->event + 8, 1);
  CL_STORE(t->ring.head, head);
  if (CL_RARE((head & t->batch_mask) == 0))
    cl_hand_over(t);
}

/* The worker is quickest when a call's record is the same each time, so what a
 * record has no use for is cleared. */
CL_INLINE void cl_aim_nowhere(cl_event *e) {
  e->object = 0;
  e->peer = 0;
}

/* Returns the record for one more thing that the call did, after cl_stop. */
CL_INLINE cl_event *cl_add(cl_thread *t, uint8_t op) {
  cl_event *e = t->event;
  if (e->op != CL_OP_CALL) {
    uint64_t enter = e->enter, exit = e->exit;
    cl_publish(t);
    e = t->event;
    e->exit = exit;
    CL_STORE(e->enter, enter);
    e->flags = CL_CONTINUED;
    e->caller = e->function = 0;
    cl_aim_nowhere(e);
  }
  e->op = op;
  return e;
}

CL_INLINE void cl_fail(cl_thread *t) {
  t->event->op = CL_OP_CALL;
  t->event->flags |= CL_FAILED;
}

#endif
