/* Every exported function is a stub that jumps through cl_entry. Its first call
 * finds the real library, and points the entries at that library's wrappers. */
#ifndef CL_BIND_H
#define CL_BIND_H

#include "record/thread.h"

typedef struct {
  uint16_t symbol;
  void *wrapper;
  void *through_twin; /* the entry of its PMPI_ twin, or null */
} cl_wrapper;

/* The wrappers for one ABI. */
typedef struct {
  const char *abi; /* openmpi, mpich, mpiabi or shmem */
  const cl_wrapper *wrappers;
  size_t count;
  void (*adopt)(cl_thread *); /* describes an MPI that OpenSHMEM has started */
} cl_backend;

#pragma GCC visibility push(hidden)
extern const cl_backend *const cl_backends[];

/* Returns where the stub of an entry should jump. Detectors are numbered after the twins. */
void *cl_bind(unsigned entry, uintptr_t caller);

/* Lets the MPI backend describe a world that no MPI_Init has announced. */
void cl_adopt_mpi(cl_thread *t);

/* Returns the address of one of the library's variables, or null. */
void *cl_variable(const char *name);
#pragma GCC visibility pop

#endif
