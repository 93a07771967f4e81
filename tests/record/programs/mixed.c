/* MPI and OpenSHMEM in one program, on 2 ranks. With an argument, MPI starts
 * first. With two, the last calls come a second late. */
#include "pes.h"
#include <mpi.h>
#include <unistd.h>

int main(int argc, char **argv) {
  int started, ended, out = 1, in;
  if (argc > 1)
    MPI_Init(&argc, &argv);
  join_pes();
  MPI_Initialized(&started);
  if (!started)
    MPI_Init(&argc, &argv);
  long *remote = shmem_malloc(sizeof *remote);
  CASE("both") {
    PUTS(8, shmem_long_p(remote, 1, next));
    CALL(shmem_barrier_all());
    MOVES(4, 4, MPI_Allreduce(&out, &in, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD));
    MOVES(4, 4,
          MPI_Sendrecv_replace(&out, 1, MPI_INT, next, 0, next, 0, MPI_COMM_WORLD,
                               MPI_STATUS_IGNORE));
    expect_message("sent", next, 4);
    expect_message("received", next, 4);
  }
  shmem_free(remote);
  shmem_finalize();
  if (argc > 2)
    usleep(1100000);
  MPI_Finalized(&ended);
  if (!ended)
    MPI_Finalize();
  return 0;
}
