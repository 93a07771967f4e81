/* Far more events than any buffer holds, as fast as 1 rank can make them. */
#include <mpi.h>
#include <stdlib.h>

int main(int argc, char **argv) {
  int out = 0, in;
  MPI_Request request;
  MPI_Init(&argc, &argv);
  for (int i = atoi(argv[1]); i > 0; i--) {
    MPI_Irecv(&in, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &request);
    MPI_Send(&out, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
  return MPI_Finalize();
}
