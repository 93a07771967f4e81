/* Sends, receives and probes, on a ring of 4 ranks. */
#include "completion.h"

#define BLOCKING_SEND(send)                                                                        \
  CASE(#send) {                                                                                    \
    MPI_Request request;                                                                           \
    MOVES(0, 20, COUNTED(MPI_Irecv)(in, 9, MPI_INT, left, 0, WORLD, &request));                    \
    CALL(MPI_Barrier(WORLD));                                                                      \
    MOVES(20, 0, COUNTED(send)(out, 5, MPI_INT, right, 0, WORLD));                                 \
    finish(&request);                                                                              \
    expect_ring(20);                                                                               \
  }

#define NONBLOCKING_SEND(send)                                                                     \
  CASE(#send) {                                                                                    \
    MPI_Request requests[2];                                                                       \
    MOVES(0, 56, COUNTED(MPI_Irecv)(in, 9, MPI_DOUBLE, left, 0, WORLD, &requests[0]));             \
    CALL(MPI_Barrier(WORLD));                                                                      \
    MOVES(56, 0, COUNTED(send)(out, 7, MPI_DOUBLE, right, 0, WORLD, &requests[1]));                \
    CALL(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));                                           \
    expect_ring(56);                                                                               \
  }

static void modes(void) {
  BLOCKING_SEND(MPI_Send)
  BLOCKING_SEND(MPI_Ssend)
  BLOCKING_SEND(MPI_Bsend)
  BLOCKING_SEND(MPI_Rsend)
  NONBLOCKING_SEND(MPI_Isend)
  NONBLOCKING_SEND(MPI_Issend)
  NONBLOCKING_SEND(MPI_Ibsend)
  NONBLOCKING_SEND(MPI_Irsend)
  CASE("1,000 bytes, and the caller's status") {
    MPI_Status status;
    int count;
    if (rank == 0) {
      MOVES(1000, 0, COUNTED(MPI_Send)(out, 1000, MPI_BYTE, 2, 17, WORLD));
      expect_message("sent", 2, 1000);
    } else if (rank == 2) {
      MOVES(0, 1000,
            COUNTED(MPI_Recv)(in, 4000, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status));
      expect_message("received", 0, 1000);
      CALL(MPI_Get_count(&status, MPI_BYTE, &count));
      REQUIRE(count == 1000 && status.MPI_SOURCE == 0 && status.MPI_TAG == 17 && in[249] == 1);
    }
    CALL(MPI_Barrier(WORLD));
  }
}

static void exchange(int count, MPI_Datatype type, int to, int from, MPI_Comm comm, int sent,
                     int received) {
  MOVES(sent, received,
        COUNTED(MPI_Sendrecv)(out, count, type, to, 1, in, 10, type, from, 1, comm,
                              MPI_STATUS_IGNORE));
}

static void send_receives(void) {
  CASE("3 ints into room for 10") {
    exchange(3, MPI_INT, right, left, WORLD, 12, 12);
    expect_ring(12);
    REQUIRE(in[2] == left + 1);
  }
  CASE("empty messages") {
    exchange(0, MPI_INT, right, left, WORLD, 0, 0);
    expect_ring(0);
  }
  CASE("to self") {
    exchange(2, MPI_SHORT, 0, 0, MPI_COMM_SELF, 4, 4);
    expect_message("sent", rank, 4);
    expect_message("received", rank, 4);
  }
  CASE("replace") {
    MOVES(
        24, 24,
        COUNTED(MPI_Sendrecv_replace)(in, 6, MPI_INT, right, 2, left, 2, WORLD, MPI_STATUS_IGNORE));
    expect_ring(24);
  }
#ifdef HAS_MPI_4_CALLS
  CASE("nonblocking send-receive") {
    MPI_Request request;
#ifndef OPEN_MPI /* MPICH does not fill in the status */
    const int known = 0;
#else
    const int known = 1;
#endif
    MOVES(12, 12 * known,
          COUNTED(MPI_Isendrecv)(out, 3, MPI_INT, right, 3, in, 9, MPI_INT, left, 3, WORLD,
                                 &request));
    finish(&request);
    MOVES(8, 8 * known,
          COUNTED(MPI_Isendrecv_replace)(in, 2, MPI_INT, right, 3, left, 3, WORLD, &request));
    finish(&request);
    expect("MPI_Isendrecv", "unknown_sizes", !known);
    expect("MPI_Isendrecv_replace", "unknown_sizes", !known);
    for (int bytes = 8; bytes <= 12; bytes += 4) {
      expect_message("sent", right, bytes);
      expect_message("received", left, bytes * known);
    }
  }
#endif
}

static void null_peers(void) {
  CASE("MPI_PROC_NULL") {
    MPI_Request requests[2];
    MPI_Message message;
    CALL(COUNTED(MPI_Send)(out, 5, MPI_INT, MPI_PROC_NULL, 0, WORLD));
    CALL(COUNTED(MPI_Recv)(in, 5, MPI_INT, MPI_PROC_NULL, 0, WORLD, MPI_STATUS_IGNORE));
    CALL(COUNTED(MPI_Isend)(out, 5, MPI_INT, MPI_PROC_NULL, 0, WORLD, &requests[0]));
    CALL(COUNTED(MPI_Irecv)(in, 5, MPI_INT, MPI_PROC_NULL, 0, WORLD, &requests[1]));
    CALL(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
    CALL(MPI_Mprobe(MPI_PROC_NULL, 0, WORLD, &message, MPI_STATUS_IGNORE));
    CALL(COUNTED(MPI_Mrecv)(in, 5, MPI_INT, &message, MPI_STATUS_IGNORE));
  }
  CASE("an open chain") {
    int first = rank == 0, last = rank == size - 1;
    exchange(4, MPI_INT, last ? MPI_PROC_NULL : right, first ? MPI_PROC_NULL : left, WORLD,
             last ? 0 : 16, first ? 0 : 16);
    if (!last)
      expect_message("sent", right, 16);
    if (!first)
      expect_message("received", left, 16);
  }
}

static void derived_types(void) {
  MPI_Datatype type = sparse_type();
  MPI_Request request;
  CASE("size, not extent") {
    exchange(2, type, right, left, WORLD, 24, 24);
    exchange(2, MPI_DOUBLE_INT, right, left, WORLD, 24, 24);
    expect_ring(24);
    expect_ring(24);
  }
  CASE("part of an element, of a type that is freed early") {
    MOVES(0, 16, COUNTED(MPI_Irecv)(in, 2, type, left, 4, WORLD, &request));
    MPI_Type_free(&type);
    MOVES(16, 0, COUNTED(MPI_Send)(out, 4, MPI_INT, right, 4, WORLD));
    finish(&request);
    expect_ring(16);
  }
  for (int length = 0; length < 4; length++)
    CASE("a reused type handle, %d ints", length) {
      MPI_Type_contiguous(length, MPI_INT, &type);
      MPI_Type_commit(&type);
      exchange(2, type, right, left, WORLD, 8 * length, 8 * length);
      MPI_Type_free(&type);
      expect_ring(8 * length);
    }
}

/* Returns the world in reverse order. */
static MPI_Comm reversed_world(void) {
  MPI_Comm reversed;
  MPI_Comm_split(WORLD, 0, -rank, &reversed);
  return reversed;
}

static void probes(void) {
  MPI_Comm reversed = reversed_world();
  MPI_Request sends[3], request;
  MPI_Message first, second;
  int flag;
  CASE("probes") {
    for (int tag = 0; tag < 3; tag++) {
      MOVES(4 + 4 * tag, 0,
            COUNTED(MPI_Isend)(out, 1 + tag, MPI_INT, 3 - right, tag, reversed, &sends[tag]));
      expect_ring(4 + 4 * tag);
    }
    CALL(MPI_Iprobe(MPI_ANY_SOURCE, 99, reversed, &flag, MPI_STATUS_IGNORE));
    REQUIRE(!polled("MPI_Iprobe", flag));
    CALL(MPI_Probe(MPI_ANY_SOURCE, 0, reversed, MPI_STATUS_IGNORE));
    MOVES(0, 4, COUNTED(MPI_Recv)(in, 9, MPI_INT, 3 - left, 0, reversed, MPI_STATUS_IGNORE));
    CALL(MPI_Mprobe(MPI_ANY_SOURCE, 1, reversed, &first, MPI_STATUS_IGNORE));
    do
      CALL(MPI_Improbe(MPI_ANY_SOURCE, 2, reversed, &flag, &second, MPI_STATUS_IGNORE));
    while (!polled("MPI_Improbe", flag));
    MOVES(0, 12, COUNTED(MPI_Imrecv)(in, 9, MPI_INT, &second, &request));
    MOVES(0, 8, COUNTED(MPI_Mrecv)(in + 9, 9, MPI_INT, &first, MPI_STATUS_IGNORE));
    finish(&request);
    CALL(MPI_Waitall(3, sends, MPI_STATUSES_IGNORE));
  }
  MPI_Comm_free(&reversed);
}

static void communicators(void) {
  MPI_Comm half, between, reversed = reversed_world();
  MPI_Comm_split(WORLD, rank % 2, rank, &half);
  MPI_Intercomm_create(half, 0, WORLD, 1 - rank % 2, 5, &between);
  CASE("a split communicator") {
    exchange(7, MPI_INT, 1 - rank / 2, MPI_ANY_SOURCE, half, 28, 28);
    expect_message("sent", rank ^ 2, 28);
    expect_message("received", rank ^ 2, 28);
  }
  CASE("an intercommunicator") {
    exchange(9, MPI_INT, 1 - rank / 2, MPI_ANY_SOURCE, between, 36, 36);
    expect_message("sent", 3 - rank, 36);
    expect_message("received", 3 - rank, 36);
  }
  CASE("a communicator that is freed before its requests complete") {
    MPI_Request requests[2];
    MOVES(0, 44, COUNTED(MPI_Irecv)(in, 99, MPI_INT, MPI_ANY_SOURCE, 0, reversed, &requests[0]));
    MOVES(44, 0, COUNTED(MPI_Isend)(out, 11, MPI_INT, 3 - right, 0, reversed, &requests[1]));
    CALL(MPI_Comm_free(&reversed));
    CALL(MPI_Comm_dup(WORLD, &reversed));
    CALL(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
    expect_ring(44);
  }
  MPI_Comm_free(&reversed);
  MPI_Comm_free(&between);
  MPI_Comm_free(&half);
}

/* Sends round a communicator that is the world in reverse, and frees it. */
static void use_reversed(const char *maker, MPI_Comm *comm) {
  CASE("a communicator from %s", maker) {
    exchange(5, MPI_INT, 3 - right, MPI_ANY_SOURCE, *comm, 20, 20);
    expect_ring(20);
  }
  MPI_Comm_free(comm);
}

static void constructors(void) {
  MPI_Comm comm, grid, half, between, reversed = reversed_world();
  MPI_Group group;
  MPI_Request request;
  MPI_Comm_group(reversed, &group);
  MPI_Comm_idup(reversed, &comm, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  use_reversed("MPI_Comm_idup", &comm);
  MPI_Comm_create(WORLD, group, &comm);
  use_reversed("MPI_Comm_create", &comm);
  MPI_Comm_create_group(WORLD, group, 0, &comm);
  use_reversed("MPI_Comm_create_group", &comm);
  MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, -rank, MPI_INFO_NULL, &comm);
  use_reversed("MPI_Comm_split_type", &comm);
  MPI_Cart_create(reversed, 2, (int[]){1, 4}, (int[]){0, 0}, 0, &grid);
  MPI_Cart_sub(grid, (int[]){0, 1}, &comm);
  use_reversed("MPI_Cart_sub", &comm);
  MPI_Comm_split(WORLD, rank / 2, -rank, &half);
  MPI_Intercomm_create(half, 0, WORLD, rank < 2 ? 3 : 1, 6, &between);
  MPI_Intercomm_merge(between, rank < 2, &comm);
  use_reversed("MPI_Intercomm_merge", &comm);
  MPI_Group_free(&group);
}

static void require_error(const char *call, int code, int want) {
  int class;
  MPI_Error_class(code, &class);
  REQUIRE(class == want);
  expect(call, "errors", 1);
}

static void errors(void) {
  /* The world's handler stays fatal: a bad query by the profiler would abort. */
  MPI_Comm comm;
  MPI_Request request;
  MPI_Comm_dup(WORLD, &comm);
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  CASE("errors") {
    int code = CALL(COUNTED(MPI_Send)(out, 5, MPI_INT, size, 0, comm));
    require_error("MPI_Send", code, MPI_ERR_RANK);
    code = CALL(COUNTED(MPI_Isend)(out, 5, MPI_DATATYPE_NULL, right, 0, comm, &request));
    require_error("MPI_Isend", code, MPI_ERR_TYPE);
    code = CALL(COUNTED(MPI_Irecv)(in, -1, MPI_INT, left, 0, comm, &request));
    require_error("MPI_Irecv", code, MPI_ERR_COUNT);
    code = CALL(COUNTED(MPI_Bcast)(in, 5, MPI_INT, size, comm));
    require_error("MPI_Bcast", code, MPI_ERR_ROOT);
  }
  MPI_Comm_free(&comm);
}

int main(int argc, char **argv) {
  static char buffered[4096];
  MPI_Init(&argc, &argv);
  join_world();
  MPI_Buffer_attach(buffered, sizeof buffered);
  modes();
  send_receives();
  null_peers();
  derived_types();
  probes();
  communicators();
  constructors();
  errors();
  CASE("direct calls to PMPI") {
    PMPI_Sendrecv(out, 1, MPI_INT, right, 9, in, 1, MPI_INT, left, 9, WORLD, MPI_STATUS_IGNORE);
    PMPI_Barrier(WORLD);
  }
  return MPI_Finalize();
}
