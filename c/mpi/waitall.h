/* Whether Open MPI's Waitall reports a failed request depends on whether it is given
 * statuses. A wrapper that has lent some must end as the call would have without. */
#ifndef CL_MPI_WAITALL_H
#define CL_MPI_WAITALL_H

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>

#include "bind/bind.h"
#include "record/thread.h"

#include "requests.h"

#ifdef CL_ABI_openmpi
/* Up to 5.0.9, statuses hide the failure of a persistent request. */
static bool cl_statuses_hide;

/* Since then, only statuses reveal a failure, and the error handler runs before the
 * wrapper could step in. So this takes the place of the library's inner wait. */
typedef int cl_inner_wait(size_t count, MPI_Request *requests, MPI_Status *statuses);
static cl_inner_wait *cl_own_wait;

static int cl_wait_without_revealing(size_t count, MPI_Request *requests, MPI_Status *statuses) {
  int error = cl_own_wait(count, requests, statuses);
  cl_thread *t = cl_self;
  if (!CL_RARE(error) || !statuses || statuses != t->place.lent)
    return error;
  for (size_t i = 0; i < count; i++)
    if (statuses[i].MPI_ERROR == MPI_ERR_PENDING)
      return error;
  t->place.lent = NULL;
  return cl_own_wait(count, requests, MPI_STATUSES_IGNORE); /* only the failed are left */
}

static void cl_learn_waitall(const char *version) {
  enum { FUNCTIONS = 8, WAIT_ALL = 6 }; /* in ompi_request_functions */
  int major, minor, patch;
  if (cl_own_wait || sscanf(version, "Open MPI v%d.%d.%d", &major, &minor, &patch) != 3)
    return;
  cl_statuses_hide = major < 5 || (major == 5 && minor == 0 && patch < 10);
  cl_inner_wait **functions = cl_statuses_hide ? NULL : cl_variable("ompi_request_functions");
  Dl_info info;
  const ElfW(Sym) *symbol = NULL;
  if (functions && dladdr1(functions, &info, (void **)&symbol, RTLD_DL_SYMENT) && symbol &&
      symbol->st_size == FUNCTIONS * sizeof *functions) {
    cl_own_wait = functions[WAIT_ALL];
    CL_STORE(functions[WAIT_ALL], cl_wait_without_revealing);
  }
}

static int cl_raise_hidden(int count, MPI_Request *requests) {
  int (*raise)(int, MPI_Request *, const char *) = cl_variable("ompi_errhandler_request_invoke");
  return raise && raise(count, requests, "MPI_Waitall") ? MPI_ERR_IN_STATUS : MPI_SUCCESS;
}

/* Ends a wait whose lent statuses have an error. */
__attribute__((cold, noinline)) static int cl_waited_with_errors(cl_thread *t, int error,
                                                                 cl_awaited awaited,
                                                                 MPI_Request *requests,
                                                                 const MPI_Status *statuses) {
  for (int i = 0; cl_statuses_hide && !error && i < awaited.count; i++)
    if (statuses[i].MPI_ERROR != MPI_SUCCESS && requests[i] != MPI_REQUEST_NULL)
      error = cl_raise_hidden(awaited.count, requests);
  int outcome = t->place.lent ? error : MPI_ERR_IN_STATUS;
  t->place.lent = NULL;
  cl_completed_all(t, outcome, awaited, requests, NULL, statuses);
  return error;
}
#else
static void cl_learn_waitall(const char *version) { (void)version; }
#endif

/* Returns what the program is to get. */
CL_INLINE int cl_waited_for_all(cl_thread *t, int error, bool lent, cl_awaited awaited,
                                MPI_Request *requests, const MPI_Status *statuses) {
#ifdef CL_ABI_openmpi
  if (lent && (cl_statuses_hide || !t->place.lent))
    for (int i = 0; i < awaited.count; i++)
      if (CL_RARE(statuses[i].MPI_ERROR != MPI_SUCCESS))
        return cl_waited_with_errors(t, error, awaited, requests, statuses);
  t->place.lent = NULL;
#endif
  (void)lent;
  cl_completed_all(t, error, awaited, requests, NULL, statuses);
  return error;
}

#endif
