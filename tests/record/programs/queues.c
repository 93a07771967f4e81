/* Rank 0 leaves 7 messages from each other rank unreceived for a second. */
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

int main(void) {
  enum { EARLY = 7, LAST_TAG = 1 };
  int rank, size, level;
  MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  for (int i = 0; rank > 0 && i <= EARLY; i++)
    MPI_Send(&i, 1, MPI_INT, 0, i == EARLY ? LAST_TAG : 0, MPI_COMM_WORLD);
  if (rank == 0) {
    int got;
    for (int from = 1; from < size; from++)
      MPI_Recv(&got, 1, MPI_INT, from, LAST_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    usleep(1100000);
    for (int i = 0; i < EARLY * (size - 1); i++)
      MPI_Recv(&got, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Query_thread(&level);
    printf("funneled: %d\n", level == MPI_THREAD_FUNNELED);
  }
  for (int peer = 1; peer < size; peer++) /* a barrier's messages would join the queue */
    if (rank == 0)
      MPI_Send(NULL, 0, MPI_INT, peer, 0, MPI_COMM_WORLD);
    else if (rank == peer)
      MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Finalize();
  return 0;
}
