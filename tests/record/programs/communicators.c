/* Communicators that stay, and many that come and go, on 4 ranks. */
#include <mpi.h>

int main(int argc, char **argv) {
  MPI_Comm half, twin, brief;
  int rank, value = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);

  MPI_Comm_split(MPI_COMM_WORLD, rank % 2, -rank, &half);
  MPI_Comm_set_name(half, "half");
  MPI_Comm_dup(half, &twin);
  MPI_Comm_set_name(twin, "twin");
  for (int i = 0; i < 3; i++)
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, half);

  for (int i = 0; i < 20; i++) {
    MPI_Comm_dup(i % 4 ? MPI_COMM_WORLD : half, &brief);
    MPI_Barrier(brief);
    MPI_Comm_free(&brief);
  }
  for (int i = 0; i < 20000; i++) {
    MPI_Comm_dup(MPI_COMM_SELF, &brief);
    MPI_Barrier(brief);
    MPI_Comm_free(&brief);
  }
  return MPI_Finalize();
}
