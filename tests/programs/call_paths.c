/* One call, reached by two paths. */
#include <mpi.h>

static void helper(void) { MPI_Barrier(MPI_COMM_WORLD); }

static void solver(void) {
  for (int i = 0; i < 3; i++)
    helper();
}

static void output(void) { helper(); }

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  solver();
  output();
  return MPI_Finalize();
}
