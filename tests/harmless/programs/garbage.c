/* Makes and frees communicators, so that the profiler has rings to drain and garbage to
 * collect. It then ends in a way that waits for no save. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  for (int i = 0; i < 30000; i++) {
    MPI_Comm copy;
    MPI_Comm_dup(MPI_COMM_SELF, &copy);
    MPI_Barrier(copy);
    MPI_Comm_free(&copy);
  }
  fputs("done\n", stdout);
  fflush(stdout);
  return raise(SIGKILL);
}
