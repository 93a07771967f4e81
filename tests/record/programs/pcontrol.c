/* MPI_Pcontrol on 2 ranks. What happens in a pause still matters after it. */
#include "world.h"
#include <unistd.h>

int main(int argc, char **argv) {
  MPI_Comm reversed;
  MPI_Request requests[2];
  MPI_Init(&argc, &argv);
  join_world();
  CASE("before") { CALL(MPI_Barrier(WORLD)); }
  MPI_Pcontrol(0);
  MPI_Pcontrol(0); /* a level, not a depth */
  CASE("paused") {
    MPI_Barrier(WORLD);
    MPI_Sendrecv(out, 9, MPI_INT, right, 0, in, 9, MPI_INT, left, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Comm_split(WORLD, 0, -rank, &reversed);
    MPI_Recv_init(in, 9, MPI_INT, MPI_ANY_SOURCE, 0, reversed, &requests[0]);
    MPI_Send_init(out, 2, MPI_INT, 1 - right, 0, reversed, &requests[1]);
    usleep(200000);
  }
  MPI_Pcontrol(2);
  CASE("after") {
    CALL(MPI_Barrier(WORLD));
    MOVES(8, 8, MPI_Startall(2, requests));
    CALL(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
    expect_ring(8);
  }
  MPI_Request_free(&requests[0]);
  MPI_Request_free(&requests[1]);
  MPI_Comm_free(&reversed);
  return MPI_Finalize();
}
