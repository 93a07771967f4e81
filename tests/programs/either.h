/* Lets one program run on MPI, or with -DSHMEM on OpenSHMEM. */
#ifndef EITHER_H
#define EITHER_H

#ifdef SHMEM
#include <shmem.h>
#define INIT() shmem_init()
#define BARRIER() shmem_barrier_all()
#define ABORT(code) shmem_global_exit(code)
#define FINALIZE() shmem_finalize()
static inline int is_first(void) { return shmem_my_pe() == 0; }
#else
#include <mpi.h>
#define INIT() MPI_Init(NULL, NULL)
#define BARRIER() MPI_Barrier(MPI_COMM_WORLD)
#define ABORT(code) MPI_Abort(MPI_COMM_WORLD, code)
#define FINALIZE() MPI_Finalize()
static inline int is_first(void) {
  int rank;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank == 0;
}
#endif

#endif
