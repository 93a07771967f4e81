/* So many calls on each of 2 ranks, whose sizes vary: in nested loops, or in an
 * order that has none.
 *
 *   skeleton_events CALLS nested|random */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv) {
  static char out[256], in[256];
  int rank, nested = !strcmp(argv[2], "nested");
  MPI_Status status;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (long call = 1, calls = atol(argv[1]); call <= calls; call++) {
    int kind = !nested ? rand() % 4 : call % 1000 == 0 ? 0 : call % 50 == 0 ? 1 : 2 + call % 2;
    int bytes = rand() % 256;
    if (kind == 0)
      MPI_Barrier(MPI_COMM_WORLD);
    else if (kind == 1)
      MPI_Allreduce(out, in, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    else if (kind == 2 + rank)
      MPI_Send(out, bytes, MPI_BYTE, !rank, 0, MPI_COMM_WORLD);
    else
      MPI_Recv(in, sizeof in, MPI_BYTE, !rank, 0, MPI_COMM_WORLD, &status);
  }
  return MPI_Finalize();
}
