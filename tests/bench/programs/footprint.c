/* Makes as many calls as its argument says, and prints what the process took. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static double milliseconds(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return 1e3 * now.tv_sec + 1e-6 * now.tv_nsec;
}

static long peak_kib(void) {
  long kib = 0;
  char line[256];
  FILE *status = fopen("/proc/self/status", "r");
  while (status && fgets(line, sizeof line, status) && sscanf(line, "VmHWM: %ld", &kib) != 1)
    continue;
  return kib;
}

int main(int argc, char **argv) {
  double out = 0, in;
  double loading = milliseconds(CLOCK_PROCESS_CPUTIME_ID), began = milliseconds(CLOCK_MONOTONIC);
  MPI_Init(&argc, &argv);
  double init = milliseconds(CLOCK_MONOTONIC) - began;
  for (long calls = atol(argv[1]); calls > 0; calls -= 4) {
    MPI_Request requests[2];
    MPI_Irecv(&in, 1, MPI_DOUBLE, 0, 0, MPI_COMM_SELF, &requests[0]);
    MPI_Isend(&out, 1, MPI_DOUBLE, 0, 0, MPI_COMM_SELF, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Allreduce(&out, &in, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  }
  began = milliseconds(CLOCK_MONOTONIC);
  MPI_Finalize();
  printf("footprint %f %f %f %ld\n", loading, init, milliseconds(CLOCK_MONOTONIC) - began,
         peak_kib());
  return 0;
}
