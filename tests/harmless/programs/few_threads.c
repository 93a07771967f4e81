/* Becomes a user who may have SPARE threads more than the MPI needs, and starts them. The
 * profiler needs more than that. The argument is how many the process has after init. */
#include "own_status.h"
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

enum { SPARE = 5 };

static void *idle(void *unused) {
  pause();
  return unused;
}

int main(int argc, char **argv) {
  if (argc > 1) {
    rlim_t limit = atoi(argv[1]) + SPARE;
    if (setuid(1000000 + getpid()) != 0 || setrlimit(RLIMIT_NPROC, &(struct rlimit){limit, limit}))
      return 4;
  }
  MPI_Init(&argc, &argv);
  fprintf(stderr, "threads %ld\n", own_status("Threads:"));
  int started = 0;
  for (pthread_t thread; started < SPARE && pthread_create(&thread, NULL, idle, NULL) == 0;)
    started++;
  printf("started %d\n", started);
  MPI_Finalize();
}
