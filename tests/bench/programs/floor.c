/* The least that any timing profiler does: two reads of the cycle counter. */
#include <mpi.h>
#include <stdint.h>

static volatile uint64_t total;

static inline uint64_t cycles(void) {
#ifdef __aarch64__
  uint64_t count;
  __asm__ volatile("mrs %0, cntvct_el0" : "=r"(count));
  return count;
#else
  return __builtin_ia32_rdtsc();
#endif
}

#define TIMED(call)                                                                                \
  uint64_t start = cycles();                                                                       \
  call;                                                                                            \
  total += cycles() - start

#ifndef FORTRAN
#define WRAP(name, parameters, arguments)                                                          \
  int name parameters {                                                                            \
    TIMED(int code = P##name arguments);                                                           \
    return code;                                                                                   \
  }

WRAP(MPI_Send, (const void *data, int n, MPI_Datatype type, int peer, int tag, MPI_Comm comm),
     (data, n, type, peer, tag, comm))
WRAP(MPI_Isend,
     (const void *data, int n, MPI_Datatype type, int peer, int tag, MPI_Comm comm,
      MPI_Request *request),
     (data, n, type, peer, tag, comm, request))
WRAP(MPI_Irecv,
     (void *data, int n, MPI_Datatype type, int peer, int tag, MPI_Comm comm, MPI_Request *request),
     (data, n, type, peer, tag, comm, request))
WRAP(MPI_Waitall, (int n, MPI_Request requests[], MPI_Status statuses[]), (n, requests, statuses))
WRAP(MPI_Recv,
     (void *data, int n, MPI_Datatype type, int peer, int tag, MPI_Comm comm, MPI_Status *status),
     (data, n, type, peer, tag, comm, status))
WRAP(MPI_Wait, (MPI_Request * request, MPI_Status *status), (request, status))
WRAP(MPI_Test, (MPI_Request * request, int *flag, MPI_Status *status), (request, flag, status))
WRAP(MPI_Testany, (int n, MPI_Request requests[], int *index, int *flag, MPI_Status *status),
     (n, requests, index, flag, status))
WRAP(MPI_Startall, (int n, MPI_Request requests[]), (n, requests))
WRAP(MPI_Iprobe, (int peer, int tag, MPI_Comm comm, int *flag, MPI_Status *status),
     (peer, tag, comm, flag, status))
WRAP(MPI_Allreduce, (const void *out, void *in, int n, MPI_Datatype type, MPI_Op op, MPI_Comm comm),
     (out, in, n, type, op, comm))
#endif

#ifdef SHMEM
#include <pshmem.h>

void shmem_long_put(long *target, const long *source, size_t n, int pe) {
  TIMED(pshmem_long_put(target, source, n, pe));
}
#endif

#ifdef FORTRAN
#define WRAP_FORTRAN(name, parameters, arguments)                                                  \
  void p##name parameters;                                                                         \
  void name parameters { TIMED(p##name arguments); }

typedef void *any;
WRAP_FORTRAN(mpi_send_, (any a, any b, any c, any d, any e, any f, any g), (a, b, c, d, e, f, g))
WRAP_FORTRAN(mpi_isend_, (any a, any b, any c, any d, any e, any f, any g, any h),
             (a, b, c, d, e, f, g, h))
WRAP_FORTRAN(mpi_irecv_, (any a, any b, any c, any d, any e, any f, any g, any h),
             (a, b, c, d, e, f, g, h))
WRAP_FORTRAN(mpi_waitall_, (any a, any b, any c, any d), (a, b, c, d))
#endif
