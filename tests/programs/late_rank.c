/* Rank 0 waits 300 ms for rank 1. Then it sends it 1,000 bytes. */
#include <mpi.h>
#include <unistd.h>

int main(int argc, char **argv) {
  char data[1000] = {0};
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 1) {
    MPI_Recv(data, 0, MPI_CHAR, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    usleep(300000);
    MPI_Recv(data, 1000, MPI_CHAR, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  } else {
    MPI_Send(data, 0, MPI_CHAR, 1, 0, MPI_COMM_WORLD);
    MPI_Ssend(data, 1000, MPI_CHAR, 1, 1, MPI_COMM_WORLD);
  }
  return MPI_Finalize();
}
