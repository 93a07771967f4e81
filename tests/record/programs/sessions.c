/* A session and no MPI_Init, on 3 ranks: any use of MPI_COMM_WORLD is fatal. */
#include "world.h"

int main(void) {
#ifdef HAS_MPI_4_CALLS
  MPI_Session session;
  MPI_Group all, reversed;
  MPI_Comm comm;
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
  MPI_Group_from_session_pset(session, "mpi://WORLD", &all);
  MPI_Group_rank(all, &rank);
  MPI_Group_incl(all, 3, (int[]){2, 1, 0}, &reversed);
  MPI_Comm_create_from_group(reversed, "commlens.test", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
  left = (rank + 2) % 3;
  right = (rank + 1) % 3;
  open_expectations(rank);
  CASE("a session") {
    MOVES(12, 12,
          MPI_Sendrecv(out, 3, MPI_INT, 2 - right, 0, in, 9, MPI_INT, MPI_ANY_SOURCE, 0, comm,
                       MPI_STATUS_IGNORE));
    expect_ring(12);
    MOVES(8, 24, MPI_Allgather(out, 2, MPI_INT, in, 2, MPI_INT, comm));
  }
  MPI_Comm_free(&comm);
  MPI_Group_free(&reversed);
  MPI_Group_free(&all);
  MPI_Session_finalize(&session);
#else
  puts("unsupported");
#endif
  return 0;
}
