#include "record/loans.h"

#include <unistd.h>

#include "base/budget.h"
#include "record/thread.h"

static bool is_available(const cl_loan *loan, cl_frame asking) {
  uintptr_t address = CL_LOAD(loan->borrower.address);
  return !address || address == asking.address || !cl_is_on_a_stack(loan->borrower);
}

uint64_t *cl_lend(cl_thread *t, size_t handles, size_t bytes) {
  cl_frame asking = cl_current_frame(t);
  cl_loan *loan = t->loans;
  while (loan && !(loan->capacity >= sizeof *loan + bytes && is_available(loan, asking)))
    loan = loan->next;
  if (!loan) {
    size_t capacity = (size_t)getpagesize();
    while (capacity < sizeof *loan + bytes)
      capacity *= 2;
    loan = cl_map(NULL, capacity);
    if (!loan)
      return NULL;
    loan->capacity = capacity;
    loan->next = t->loans;
    t->loans = loan;
  }
  loan->borrower = asking;
  loan->count = handles;
  return loan->handles;
}

cl_loan *cl_current_loan(const cl_thread *t) {
  cl_frame current = cl_current_frame(t);
  cl_loan *loan = t->loans;
  while (loan && (!loan->count || loan->borrower.address != current.address ||
                  loan->borrower.caller != current.caller))
    loan = loan->next;
  return loan;
}
