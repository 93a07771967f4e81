/* Writes long traces, in the way that its argument names:
 *   even    every rank sends 300,000 messages with random tags
 *   late    only rank 0 does; then the others' profiles grow
 *   remove  as even, and the run's folder is removed halfway */
#include <commlens.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void send_many(int count) {
  for (int i = 0; i < count; i++)
    MPI_Send(NULL, 0, MPI_BYTE, MPI_PROC_NULL, rand() % 30000, MPI_COMM_WORLD);
}

/* Random names do not compress, so these add about 20 kB to a profile. */
static void enter_many_regions(void) {
  for (int i = 0; i < 1000; i++) {
    char name[64];
    snprintf(name, sizeof name, "%x%x%x%x", rand(), rand(), rand(), rand());
    commlens_region_begin(name);
    commlens_region_end(name);
  }
}

int main(int argc, char **argv) {
  int rank, late = strcmp(argv[1], "late") == 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int half = late && rank != 0 ? 0 : 150000;
  send_many(half);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0 && strcmp(argv[1], "remove") == 0 &&
      system("mv commlens-* gone && rm -r gone") != 0)
    MPI_Abort(MPI_COMM_WORLD, 1);
  MPI_Barrier(MPI_COMM_WORLD);
  send_many(half);
  MPI_Barrier(MPI_COMM_WORLD);
  if (late && rank != 0)
    enter_many_regions();
  if (rank == 0)
    fputs("done\n", stdout);
  return MPI_Finalize();
}
