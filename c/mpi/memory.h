/* MPI_Alloc_mem, and the memory of windows. */
#ifndef CL_MPI_MEMORY_H
#define CL_MPI_MEMORY_H

#include "record/record.h"
#include "record/ring.h"
#include "record/thread.h"

#include "handles.h"

CL_INLINE void cl_alloc_mem(cl_thread *t, int error, void *const *base, MPI_Aint size) {
  if (error)
    cl_fail(t);
  cl_event *e = cl_aim(t, CL_OP_ALLOCATE, error ? 0 : (uintptr_t)*base, CL_POOL_MPI, 0);
  e->request = 0;
  e->bytes = size > 0 ? (uint64_t)size : 0;
}

/* The base is null for the memory that a window is made with. */
CL_INLINE void cl_exposed(cl_thread *t, MPI_Win window, const void *base, MPI_Aint size) {
  cl_relate(t, CL_OP_EXPOSE, CL_HANDLE(window), (uintptr_t)base);
  t->event->bytes = (uint64_t)size;
}

#endif
