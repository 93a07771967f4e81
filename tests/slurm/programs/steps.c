/* Makes 5 barriers, and then ends as its argument says: finish, abort or hang. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int i = 0; i < 5; i++)
    MPI_Barrier(MPI_COMM_WORLD);
  printf("rank %d is ready\n", rank);
  fflush(stdout);
  if (strcmp(argv[1], "finish") == 0)
    return MPI_Finalize();
  if (strcmp(argv[1], "abort") == 0 && rank == 1)
    MPI_Abort(MPI_COMM_WORLD, 7);
  for (int second = 0; second < 300; second++)
    sleep(1);
  return 1;
}
