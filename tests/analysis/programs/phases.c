/* Planted phases: phases PLAN sites|shared STEPS.
 *
 * Each letter of PLAN is a burst: a for 1 unit of CPU time, b for 3, c for 9,
 * and i for 2 on even ranks and 4 on odd ones. With "sites", each of the first
 * four places in the plan has a call of its own. A rank prints "late" for each
 * burst in which it lost its CPU. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static const double unit = 100e-6;

static double seconds(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static int compute(char kind, int rank) {
  double units = kind == 'a' ? 1 : kind == 'b' ? 3 : kind == 'c' ? 9 : 2 + 2 * (rank % 2);
  double length = unit * units * (0.95 + 0.1 * drand48()), start = seconds(CLOCK_MONOTONIC);
  double end = seconds(CLOCK_THREAD_CPUTIME_ID) + length;
  while (seconds(CLOCK_THREAD_CPUTIME_ID) < end) {
  }
  return seconds(CLOCK_MONOTONIC) - start > 1.3 * length;
}

int main(int argc, char **argv) {
  int rank, late = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  srand48(rank);
  const char *plan = argv[1];
  int shared = strcmp(argv[2], "shared") == 0, steps = atoi(argv[3]);
  for (int step = 0; step < steps; step++) {
    for (int place = 0; plan[place]; place++) {
      late += compute(plan[place], rank);
      if (shared || place == 0) {
        MPI_Barrier(MPI_COMM_WORLD); /* first */
      } else if (place == 1) {
        MPI_Barrier(MPI_COMM_WORLD); /* second */
      } else if (place == 2) {
        MPI_Barrier(MPI_COMM_WORLD);
      } else {
        MPI_Barrier(MPI_COMM_WORLD);
      }
    }
  }
  MPI_Finalize();
  while (late--) {
    puts("late");
  }
  return 0;
}
