/* Calls MPI_Barrier once a millisecond, for as many seconds as its first argument
 * says. With a second argument the ranks then wait for each other in a ring. */
#include <mpi.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv) {
  int rank, size, going = 1;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  for (double end = MPI_Wtime() + atof(argv[1]); going; usleep(1000)) {
    MPI_Barrier(MPI_COMM_WORLD);
    going = MPI_Wtime() < end;
    MPI_Bcast(&going, 1, MPI_INT, 0, MPI_COMM_WORLD);
  }
  if (argc > 2)
    MPI_Recv(&going, 1, MPI_INT, (rank + 1) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  return MPI_Finalize();
}
