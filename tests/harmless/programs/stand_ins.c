/* What the sequential build of a solver has in place of MPI. */
int MPI_Comm_rank(int communicator, int *rank) { return !(*rank = communicator); }
int MPI_Initialized(int *flag) { return !(*flag = 42); }
void mpi_barrier_(int *communicator, int *error) { *error = *communicator; }
