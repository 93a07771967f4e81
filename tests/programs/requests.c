/* The lives of requests, on a ring of 4 ranks. */
#include "completion.h"

static void completions(void) {
  MPI_Request requests[MAX_REQUESTS];
  MPI_Status statuses[MAX_REQUESTS];
  for (int how = 0; how < COMPLETIONS; how++)
    for (int ignore = 0; ignore < 2; ignore++)
      CASE("completion %d, statuses %s", how, ignore ? "ignored" : "kept") {
        requests[0] = requests[4] = MPI_REQUEST_NULL;
        MOVES(0, 40, MPI_Irecv(in, 1000, MPI_INT, MPI_ANY_SOURCE, 1, WORLD, &requests[1]));
        MOVES(40, 0, MPI_Isend(out, 10, MPI_INT, right, 1, WORLD, &requests[2]));
        MOVES(0, 3, MPI_Irecv(in + 1000, 9, MPI_CHAR, MPI_ANY_SOURCE, 2, WORLD, &requests[3]));
        MOVES(3, 0, MPI_Issend(out, 3, MPI_CHAR, left, 2, WORLD, &requests[5]));
        complete(how, 6, requests, ignore ? MPI_STATUSES_IGNORE : statuses);
        expect_ring(40);
        expect_message("sent", left, 3);
        expect_message("received", right, 3);
        if (how == WAITALL && !ignore)
          REQUIRE(statuses[1].MPI_SOURCE == left && statuses[3].MPI_TAG == 2);
      }
  CASE("100 sends whose handles compare equal") {
    for (int i = 0; i < MAX_REQUESTS; i++)
      requests[i] = MPI_REQUEST_NULL;
    for (int i = 0; i < 100; i++)
      MOVES(1, 0, MPI_Isend(out, 1, MPI_BYTE, right, 3, WORLD, &requests[i + i / 4]));
    for (int i = 0; i < 100; i++) {
      MOVES(0, 1, MPI_Recv(in, 1, MPI_BYTE, left, 3, WORLD, MPI_STATUS_IGNORE));
      expect_ring(1);
    }
    CALL(MPI_Waitall(MAX_REQUESTS, requests, MPI_STATUSES_IGNORE));
  }
  CASE("3,000 receives in one wait") {
    static MPI_Request many[3000];
    for (int i = 0; i < 3000; i++)
      MOVES(0, 4, MPI_Irecv(&in[i], 1, MPI_INT, MPI_ANY_SOURCE, 4, WORLD, &many[i]));
    for (int i = 0; i < 3000; i++) {
      MOVES(4, 0, MPI_Send(out, 1, MPI_INT, right, 4, WORLD));
      expect_ring(4);
    }
    CALL(MPI_Waitall(3000, many, MPI_STATUSES_IGNORE));
  }
  CASE("posted here") { MOVES(0, 8, MPI_Irecv(in, 9, MPI_INT, left, 5, WORLD, &requests[0])); }
  CASE("looked at, and completed, there") {
    MOVES(8, 0, MPI_Send(out, 2, MPI_INT, right, 5, WORLD));
    for (int flag = 0; !flag; usleep(200))
      CALL(MPI_Request_get_status(requests[0], &flag, MPI_STATUS_IGNORE));
    finish(&requests[0]);
    expect_ring(8);
  }
}

#define PERSISTENT_SEND(init)                                                                      \
  CASE(#init) {                                                                                    \
    MPI_Request send;                                                                              \
    CALL(COUNTED(init)(out, 6, MPI_INT, right, 6, WORLD, &send));                                  \
    for (int i = 0; i < 2; i++) {                                                                  \
      MOVES(0, 24, MPI_Start(&receive));                                                           \
      CALL(MPI_Barrier(WORLD));                                                                    \
      MOVES(24, 0, MPI_Start(&send));                                                              \
      finish(&send);                                                                               \
      finish(&receive);                                                                            \
      expect_ring(24);                                                                             \
    }                                                                                              \
    CALL(MPI_Request_free(&send));                                                                 \
  }

static void persistent(void) {
  MPI_Request receive, requests[4];
  CASE("MPI_Recv_init") {
    CALL(COUNTED(MPI_Recv_init)(in, 50, MPI_INT, MPI_ANY_SOURCE, 6, WORLD, &receive));
  }
  PERSISTENT_SEND(MPI_Send_init)
  PERSISTENT_SEND(MPI_Ssend_init)
  PERSISTENT_SEND(MPI_Bsend_init)
  PERSISTENT_SEND(MPI_Rsend_init)
  CASE("an inactive request") {
    finish(&receive);
    CALL(MPI_Request_free(&receive));
  }
  MPI_Datatype type = sparse_type();
  COUNTED(MPI_Recv_init)(in, 5, type, left, 7, WORLD, &requests[0]);
  COUNTED(MPI_Send_init)(out, 3, type, right, 7, WORLD, &requests[1]);
  COUNTED(MPI_Send_init)(out, 3, type, MPI_PROC_NULL, 7, WORLD, &requests[2]);
  COUNTED(MPI_Recv_init)(in, 5, type, MPI_PROC_NULL, 7, WORLD, &requests[3]);
  MPI_Type_free(&type);
#ifdef I_MPI_VERSION /* whose MPI_Waitany never ends a persistent request with MPI_PROC_NULL */
  int started = 2;
#else
  int started = 4;
#endif
  for (int how = 0; how < COMPLETIONS; how++)
    CASE("MPI_Startall, completion %d", how) {
      MOVES(36, 36, MPI_Startall(started, requests));
      complete(how, started, requests, MPI_STATUSES_IGNORE);
      expect_ring(36);
    }
  for (int i = 0; i < 4; i++)
    MPI_Request_free(&requests[i]);
}

static void partitioned(void) {
#ifdef HAS_MPI_4_CALLS
  CASE("partitioned") {
    MPI_Request requests[2];
    CALL(MPI_Psend_init(out, 4, 5, MPI_INT, right, 8, WORLD, MPI_INFO_NULL, &requests[0]));
    CALL(MPI_Precv_init(in, 2, 10, MPI_INT, left, 8, WORLD, MPI_INFO_NULL, &requests[1]));
    for (int i = 0; i < 2; i++) {
      MOVES(80, 80, MPI_Startall(2, requests));
      CALL(MPI_Pready(0, requests[0]));
      CALL(MPI_Pready_range(1, 2, requests[0]));
      CALL(MPI_Pready_list(1, (int[]){3}, requests[0]));
      CALL(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
      expect_ring(80);
    }
    CALL(MPI_Request_free(&requests[0]));
    CALL(MPI_Request_free(&requests[1]));
  }
#endif
}

static int was_cancelled(MPI_Request *request) {
  MPI_Status status;
  int cancelled;
  CALL(MPI_Wait(request, &status));
  MPI_Test_cancelled(&status, &cancelled);
  return cancelled;
}

static void cancels(void) {
  MPI_Request request;
  CASE("a cancelled receive") {
    CALL(MPI_Irecv(in, 9, MPI_INT, left, 9, WORLD, &request));
    CALL(MPI_Cancel(&request));
    REQUIRE(was_cancelled(&request));
    CALL(MPI_Irecv(in, 9, MPI_INT, MPI_ANY_SOURCE, 9, WORLD, &request));
    CALL(MPI_Cancel(&request));
    finish(&request);
  }
  CASE("a cancel that comes too late") {
    MOVES(0, 8, MPI_Irecv(in, 9, MPI_INT, left, 10, WORLD, &request));
    MOVES(8, 0, MPI_Ssend(out, 2, MPI_INT, right, 10, WORLD));
    CALL(MPI_Barrier(WORLD));
    CALL(MPI_Cancel(&request));
    REQUIRE(!was_cancelled(&request));
    expect_ring(8);
  }
  CASE("a send that the MPI may cancel") {
    int done;
    CALL(MPI_Issend(out, 2, MPI_INT, 0, 11, MPI_COMM_SELF, &request));
    CALL(MPI_Cancel(&request));
    PMPI_Request_get_status(request, &done, MPI_STATUS_IGNORE);
    if (!done)
      MOVES(0, 8, MPI_Recv(in, 2, MPI_INT, 0, 11, MPI_COMM_SELF, MPI_STATUS_IGNORE));
    if (!was_cancelled(&request)) {
      expect("MPI_Issend", "bytes_sent", 8);
      expect_message("sent", rank, 8);
      expect_message("received", rank, 8);
    }
  }
}

static void freed_while_active(void) {
  MPI_Request request;
  CASE("a send that is freed while active") {
    MOVES(20, 0, MPI_Issend(out, 5, MPI_INT, right, 12, WORLD, &request));
    CALL(MPI_Request_free(&request));
    MOVES(0, 20, MPI_Recv(in, 9, MPI_INT, left, 12, WORLD, MPI_STATUS_IGNORE));
    expect_ring(20);
  }
  CASE("a receive that is freed while active") {
    CALL(MPI_Irecv(in, 9, MPI_INT, left, 13, WORLD, &request));
    CALL(MPI_Request_free(&request));
    expect("MPI_Irecv", "unknown_sizes", 1);
    CALL(MPI_Barrier(WORLD));
    MOVES(12, 0, MPI_Ssend(out, 3, MPI_INT, right, 13, WORLD));
    expect_message("sent", right, 12);
    CALL(MPI_Barrier(WORLD));
  }
}

int main(int argc, char **argv) {
  static char buffered[4096];
  MPI_Init(&argc, &argv);
  join_world();
  MPI_Buffer_attach(buffered, sizeof buffered);
  freed_while_active();
  cancels();
  completions();
  persistent();
  partitioned();
  return MPI_Finalize();
}
