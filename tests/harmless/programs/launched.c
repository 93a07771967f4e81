/* Prints what reached it through the launcher, and exits with its argument. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static const char *variable(const char *name) { return getenv(name) ? getenv(name) : "unset"; }

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  MPI_Barrier(MPI_COMM_WORLD);
  printf("node=%s mine=%s preload=%s\n", variable("NODE"), variable("MINE"),
         variable("LD_PRELOAD"));
  MPI_Finalize();
  return argc > 1 ? atoi(argv[1]) : 0;
}
