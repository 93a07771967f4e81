/* Memory that a wrapper lends to a call with many requests. It is never freed,
 * since a call that seems to be gone may belong to a coroutine that resumes. */
#ifndef CL_LOANS_H
#define CL_LOANS_H

#include "record/thread.h"

typedef struct cl_loan {
  struct cl_loan *next;
  size_t capacity;
  cl_frame borrower; /* its address is 0 while nobody has the loan */
  uint64_t count;    /* of handles, which the statuses follow; 0 once they are abandoned */
  uint64_t handles[];
} cl_loan;

#pragma GCC visibility push(hidden)
/* Lends memory to the call that a thread is in, or returns null. */
uint64_t *cl_lend(cl_thread *t, size_t handles, size_t bytes);

/* Returns what the call that a thread is in has borrowed, or null. */
cl_loan *cl_current_loan(const cl_thread *t);
#pragma GCC visibility pop

CL_INLINE void cl_take_back(uint64_t *handles) {
  CL_STORE(((cl_loan *)((char *)handles - offsetof(cl_loan, handles)))->borrower.address, 0);
}

#endif
