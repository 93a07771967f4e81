/* 100,000 empty polls; or as many sends with random tags, perhaps then SIGKILL. */
#include <mpi.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  for (int i = 0, found; i < 100000; i++) {
    if (strcmp(argv[1], "poll") == 0)
      MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    else
      MPI_Send(argv, 0, MPI_BYTE, MPI_PROC_NULL, rand() % 30000, MPI_COMM_WORLD);
  }
  if (strcmp(argv[1], "kill") == 0) {
    usleep(500000);
    raise(SIGKILL);
  }
  return MPI_Finalize();
}
