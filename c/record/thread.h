/* What the profiler knows of an application thread. */
#ifndef CL_THREAD_H
#define CL_THREAD_H

#include "base/clock.h"

#define CL_MAX_NESTING 8
#define CL_NO_FUNCTION UINT16_MAX

/* Identifies a call: the wrapper's place on the stack, and its return address. */
typedef struct {
  uintptr_t address, caller;
} cl_frame;

#define CL_CALLER ((uintptr_t)__builtin_return_address(0))
#define CL_FRAME ((uintptr_t)__builtin_dwarf_cfa())

/* Where a thread is. A frame is a wrapper's place on the stack, or 0. */
typedef struct {
  uintptr_t frame;         /* the wrapper that it is in */
  uintptr_t fortran_frame; /* the Fortran entry that it is in */
  uintptr_t fortran_caller;
  uintptr_t python_caller; /* the return address, where the record has a line of Python */
  const void *lent;        /* the statuses that the wrapper of MPI_Waitall has lent */
  uint16_t expected;       /* the function that this Fortran entry has yet to call */
  uint8_t flags;           /* for its next call */
  bool direct;             /* the call came through PMPI_, and must go on through PMPI_ */
  bool folding;            /* it is in cl_publish_poll */
} cl_place;

/* The latest test or probe that did nothing. */
typedef struct {
  uint64_t head; /* of the ring, after its record or that of its repeats */
  uint64_t exit, caller;
  int32_t room; /* for more repeats in that record */
  uint16_t function;
  uint8_t op;
} cl_poll;

typedef struct {
  cl_event *event; /* the record at ring.head, which only this thread can see */
  cl_place place;
  uint64_t batch_mask; /* one less than the records between two looks at the ring's room */
  uint8_t depth;       /* stack frames per site, or 0 for the caller alone */
  uint8_t nesting;
  bool reads_stack; /* for its callers, or for lines of Python */
  bool counting;    /* it reads counters */
  /* Whether cl_enter and cl_leave have more to do, or the clock is no counter. */
  union {
    struct {
      bool slow_enter;
      bool has_mpi4py; /* whose calls alone have more to do */
    };
    uint16_t may_be_slow; /* either, in one comparison */
  };
  bool slow_leave;
  bool owned;
  void (*between_calls)(void); /* or null */
  struct cl_loan *loans;
  struct cl_cached_line *python_lines; /* or null */
  uint64_t enclosing; /* when the last call began within which another communicated */
  cl_poll poll;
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
bool cl_is_attached(const cl_thread *t);
/* Makes this thread one without a ring. */
void cl_forget_self(void);

/* The frame of the program's call that a thread is in, which may be Fortran's. */
cl_frame cl_current_frame(const cl_thread *t);
/* Returns false if the frame has been overwritten or unmapped. */
bool cl_is_on_a_stack(cl_frame frame);
#pragma GCC visibility pop

CL_INLINE void cl_choose_paths(cl_thread *t) {
  t->slow_enter = t->depth || t->counting || t->between_calls || !cl_counter_usable;
  t->slow_leave = t->nesting || t->counting;
}

CL_INLINE bool cl_is_in_flight(const cl_thread *t) { return t->event->exit < t->event->enter; }

#endif
