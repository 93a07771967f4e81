/* A sequential solver. Its communicator would be an error to any real MPI. */
#include <stdio.h>

int MPI_Comm_rank(int communicator, int *rank), MPI_Initialized(int *flag);
void mpi_barrier_(int *communicator, int *error);

void solve(void) {
  int communicator = 77, rank = -1, error = -1, flag = -1;
  MPI_Comm_rank(communicator, &rank);
  MPI_Initialized(&flag);
  mpi_barrier_(&communicator, &error);
  printf("solver %d %d %d\n", rank, flag, error);
}

/* Says who answers, for a job in which that is the real MPI. */
void ask(void) {
  int flag = -1;
  MPI_Initialized(&flag);
  printf("initialised %d\n", flag);
}
