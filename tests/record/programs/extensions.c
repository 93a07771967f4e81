/* The libraries' own communication functions, on 2 ranks. Each is a weak reference,
 * so the program calls, and prints, those that its library has. With an argument it
 * makes a thread communicator, whose traffic commlens cannot follow. */
#include <mpi.h>

#include "expect.h"

#define WEAK __attribute__((weak))
WEAK int MPIX_Comm_agree(MPI_Comm, int *);
WEAK int MPIX_Comm_iagree(MPI_Comm, int *, MPI_Request *);
WEAK int MPIX_Stream_comm_create_multiplex(MPI_Comm, int, int *, MPI_Comm *);
WEAK int MPIX_Stream_send(const void *, int, MPI_Datatype, int, int, MPI_Comm, int, int);
WEAK int MPIX_Stream_recv(void *, int, MPI_Datatype, int, int, MPI_Comm, int, int, MPI_Status *);
WEAK int MPIX_Stream_isend(const void *, int, MPI_Datatype, int, int, MPI_Comm, int, int,
                           MPI_Request *);
WEAK int MPIX_Stream_irecv(void *, int, MPI_Datatype, int, int, MPI_Comm, int, int, MPI_Request *);
WEAK int MPIX_Threadcomm_init(MPI_Comm, int, MPI_Comm *);
WEAK int MPIX_Threadcomm_free(MPI_Comm *);
WEAK int MPIX_Win_create_notify(MPI_Win, int);
WEAK int MPIX_Win_free_notify(MPI_Win);
WEAK int MPIX_Put_notify(const void *, int, MPI_Datatype, int, MPI_Aint, int, MPI_Datatype, int,
                         MPI_Win);
WEAK int MPIX_Get_notify(void *, int, MPI_Datatype, int, MPI_Aint, int, MPI_Datatype, int, MPI_Win);

static int rank, out[10] = {7, 8, 9}, in[10];
/* The world in reverse, where the other process has this one's world rank. */
static MPI_Comm reversed;

static void tell(const char *feature) {
  if (rank == 0)
    puts(feature);
}

static void streams(void) {
  MPI_Comm comm;
  MPI_Request requests[2];
  int no_stream = 0;
  CASE("streams") {
    CALL(MPIX_Stream_comm_create_multiplex(reversed, 1, &no_stream, &comm));
    for (int i = 0; i < 5; i++)
      if (rank == 0) {
        MOVES(12, 0, MPIX_Stream_send(out, 3, MPI_INT, rank, 0, comm, 0, 0));
        expect_message("sent", 1, 12);
      } else { /* The library fills no status, so the size is unknown. */
        CALL(MPIX_Stream_recv(in, 10, MPI_INT, rank, 0, comm, 0, 0, MPI_STATUS_IGNORE));
        expect("MPIX_Stream_recv", "unknown_sizes", 1);
        expect_message("received", 0, 0);
      }
    MOVES(0, 20, MPIX_Stream_irecv(in, 10, MPI_INT, rank, 1, comm, 0, 0, &requests[0]));
    MOVES(20, 0, MPIX_Stream_isend(out, 5, MPI_INT, rank, 1, comm, 0, 0, &requests[1]));
    expect_message("sent", 1 - rank, 20);
    expect_message("received", 1 - rank, 20);
    CALL(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
    /* MPICH 5.0 crashes if this communicator is freed. */
  }
  REQUIRE(in[2] == 9);
  tell("streams");
}

static void notified_transfers(void) {
  MPI_Win window;
  int *exposed;
  MPI_Win_allocate(sizeof out, sizeof *out, MPI_INFO_NULL, reversed, &exposed, &window);
  MPIX_Win_create_notify(window, 2);
  MPI_Win_lock_all(0, window);
  CASE("notified transfers") {
    MOVES(12, 0, MPIX_Put_notify(out, 3, MPI_INT, rank, 0, 3, MPI_INT, 0, window));
    expect_message("put", 1 - rank, 12);
    CALL(MPI_Win_flush_all(window));
    MOVES(0, 8, MPIX_Get_notify(in, 2, MPI_INT, rank, 1, 2, MPI_INT, 1, window));
    expect_message("got", 1 - rank, 8);
  }
  MPI_Win_unlock_all(window);
  MPI_Barrier(reversed);
  MPIX_Win_free_notify(window);
  MPI_Win_free(&window);
  REQUIRE(in[1] == 9);
  tell("notified transfers");
}

static void agreement(void) {
  int flag = 1;
  MPI_Request request;
  CASE("agreement") {
    CALL(MPIX_Comm_agree(reversed, &flag));
    CALL(MPIX_Comm_iagree(reversed, &flag, &request));
    CALL(MPI_Wait(&request, MPI_STATUS_IGNORE));
  }
  tell("agreement");
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  open_expectations(rank);
  CASE("split") { CALL(MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &reversed)); }
  if (MPIX_Stream_send)
    streams();
  if (MPIX_Put_notify)
    notified_transfers();
  if (MPIX_Comm_iagree)
    agreement();
  if (argc > 1 && MPIX_Threadcomm_init) {
    MPI_Comm threads;
    MPIX_Threadcomm_init(MPI_COMM_WORLD, 1, &threads);
    MPIX_Threadcomm_free(&threads);
    tell("threads");
  }
  return MPI_Finalize();
}
