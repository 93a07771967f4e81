/* The path of one call, on the application's thread. A wrapper reads:
 *
 *   t = cl_enter(...);  say what the call is about to do;
 *   cl_start(t, cl_ticks());  the real call;  t = cl_returned(...);  cl_stop(t, cl_ticks());
 *   say what it did;  cl_leave(t);
 *
 * The commonest calls have a second, quick wrapper for a thread that cl_is_free,
 * and a third for Fortran. Those need cl_begin, cl_counter and cl_leave_to alone.
 *
 * Nothing here takes a lock, allocates or changes errno. */
#ifndef CL_RECORD_H
#define CL_RECORD_H

#include "clock.h"
#include "symbols.h" /* generated */

#define CL_MAX_NESTING 8
#define CL_NO_FUNCTION UINT16_MAX

/* Identifies a call: the wrapper's place on the stack, and its return address. */
typedef struct {
  uintptr_t address, caller;
} cl_frame;

/* Where a thread is. A frame is a wrapper's place on the stack, or 0. */
typedef struct {
  uintptr_t frame;         /* the wrapper that it is in */
  uintptr_t fortran_frame; /* the Fortran entry that it is in */
  uintptr_t fortran_caller;
  const void *lent;  /* the statuses that the wrapper of MPI_Waitall has lent */
  uint16_t expected; /* the function that this Fortran entry has yet to call */
  uint8_t flags;     /* for its next call */
  bool direct;       /* the call came through PMPI_, and must go on through PMPI_ */
} cl_place;

typedef struct {
  cl_event *event; /* the record at ring.head, which only this thread can see */
  cl_place place;
  uint64_t batch_mask; /* one less than the records between two looks at the ring's room */
  uint8_t depth;       /* stack frames per site, or 0 for the caller alone */
  uint8_t nesting;
  bool counting; /* it reads counters */
  /* Whether cl_enter and cl_leave have more to do, or the clock is no counter. */
  bool slow_enter, slow_leave;
  bool owned;
  void (*between_calls)(void); /* or null */
  struct cl_loan *loans;
  uint64_t enclosing; /* when the last call began within which another communicated */
  cl_ring ring;
  struct { /* the calls that callbacks have interrupted */
    cl_place place;
    cl_event event;
    uint64_t awaited_count, awaited[CL_MAX_AWAITED];
  } outer[CL_MAX_NESTING];
} cl_thread;

#pragma GCC visibility push(hidden)
/* Never null: a thread without a ring shares one whose frame is set. */
extern __thread cl_thread *cl_self __attribute__((tls_model("initial-exec")));

/* What each symbol stands for: [0] its next definition, [1] its PMPI_ twin. */
extern void *cl_real[2][CL_SYMBOLS];

/* ring.c */
cl_thread *cl_attach(void);
bool cl_is_attached(const cl_thread *t);
/* Moves on to the next batch, once there is room for it. */
void cl_hand_over(cl_thread *t);
void cl_freeze_rings(void);
/* Adds a payload to the call, for the next record that cl_add makes. */
void cl_add_data(cl_thread *t, const void *data, size_t length);
/* Publishes a record that is no call, with a payload, from anywhere. */
void cl_annotate(uint8_t op, const void *data, size_t length);

/* nesting.c */
/* Returns null for a call that is not to be recorded. */
cl_thread *cl_enter(uint16_t function, uintptr_t caller, uintptr_t frame);
void cl_leave(cl_thread *t);
/* Returns the thread, free for a new call, if that call is the user's. */
cl_thread *cl_admit(uint16_t function, uintptr_t caller, uintptr_t frame);
void cl_fortran_leave_slowly(uintptr_t frame);
/* cl_fortran_enter for a pmpi_ name, whose binding may call the C function by its MPI_
 * name. That call is hidden, unless another tool has wrapped the Fortran function of
 * this name; *wrapped keeps the answer, and is 0 at first. */
cl_thread *cl_fortran_enter_twin(uint16_t function, uintptr_t caller, uintptr_t frame,
                                 const char *name, int8_t *wrapped);
/* Finds the call of a wrapper that is not the thread's latest. If that call has been
 * given up, the result is a stand-in whose records go nowhere. */
cl_thread *cl_resume(uintptr_t frame);
/* Counts the calls that a thread was in when it ended. */
void cl_abandon_calls(cl_thread *t);
/* The frame of the program's call that a thread is in, which may be Fortran's. */
cl_frame cl_current_frame(const cl_thread *t);
/* Returns false if the frame has been overwritten or unmapped. */
bool cl_is_on_a_stack(cl_frame frame);

/* The whole of a call that is only timed, out of line: there are hundreds. */
cl_thread *cl_enter_and_start(uint16_t function, uintptr_t caller, uintptr_t frame);
void cl_stop_and_leave(uintptr_t frame, bool failed);

/* counters.c: a call that is not local ends one burst and begins the next. */
void cl_end_burst(uint16_t function);
void cl_begin_burst(void);
void cl_close_counters(void);

/* callers.c */
bool cl_is_callback(uintptr_t caller);
/* Returns true if the unwinder shows that a call is not among this one's callers. */
bool cl_is_off_the_path(cl_frame frame);
uint8_t cl_path_depth(void);
void cl_record_path(cl_thread *t, uintptr_t caller);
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

CL_INLINE void cl_choose_paths(cl_thread *t) {
  t->slow_enter = t->depth || t->counting || t->between_calls || !cl_counter_usable;
  t->slow_leave = t->nesting || t->counting;
}

CL_INLINE bool cl_is_free(const cl_thread *t) {
  return !CL_RARE(t->place.frame) && !CL_RARE(t->slow_enter);
}

/* Reports whether a call is the one that a Fortran entry waits for, and no more. */
CL_INLINE bool cl_is_only_expected(const cl_thread *t, uint16_t function) {
  return t->place.expected == function && !t->slow_enter;
}

CL_INLINE void cl_begin_expected(cl_thread *t, uint16_t function, uintptr_t frame) {
  t->place.expected = CL_NO_FUNCTION;
  cl_begin(t, function, t->place.fortran_caller, frame, t->place.flags);
}

#define CL_CALLER ((uintptr_t)__builtin_return_address(0))
#define CL_FRAME ((uintptr_t)__builtin_dwarf_cfa())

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

/* From here to cl_stop, a snapshot shows the record as in flight. */
CL_INLINE void cl_start(cl_thread *t, uint64_t tick) { CL_STORE(t->event->enter, tick); }
CL_INLINE void cl_stop(cl_thread *t, uint64_t tick) { t->event->exit = tick; }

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

CL_INLINE void cl_fail(cl_thread *t) {
  t->event->op = CL_OP_CALL;
  t->event->flags |= CL_FAILED;
}

CL_INLINE void cl_leave_to(cl_thread *t, uintptr_t frame) {
  t->place.direct = false;
  t->place.frame = frame;
  cl_publish(t);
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
