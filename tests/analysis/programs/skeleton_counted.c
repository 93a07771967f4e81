/* A clock for a skeleton that is compiled with -Dclock_gettime=counted: each
 * MPI_Irecv takes a second, and nothing else takes any time. */
#include <mpi.h>
#include <time.h>

static long receives;

int MPI_Irecv(void *to, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm,
              MPI_Request *request) {
  receives++;
  return PMPI_Irecv(to, count, type, peer, tag, comm, request);
}

int counted(clockid_t clock, struct timespec *now) {
  (void)clock;
  *now = (struct timespec){.tv_sec = receives};
  return 0;
}
