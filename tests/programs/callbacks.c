/* MPI calls from inside the callbacks that MPI runs, on 2 ranks. */
#include "world.h"

static int callbacks;

static int on_copy(MPI_Comm comm, int key, void *extra, void *value, void *copy, int *flag) {
  (void)comm, (void)key, (void)extra;
  *(void **)copy = value;
  *flag = 1;
  callbacks++;
  return CALL(MPI_Barrier(MPI_COMM_SELF));
}

static int on_delete(MPI_Comm comm, int key, void *value, void *extra) {
  (void)comm, (void)key, (void)value, (void)extra;
  MPI_Request request;
  MOVES(0, 12, MPI_Irecv(in, 9, MPI_INT, left, 0, WORLD, &request));
  MOVES(12, 0, MPI_Send(out, 3, MPI_INT, right, 0, WORLD));
  finish(&request);
  expect_ring(12);
  callbacks++;
  return MPI_SUCCESS;
}

static void on_error(MPI_Comm *comm, int *code, ...) {
  (void)comm;
  int class;
  CALL(MPI_Error_class(*code, &class));
  callbacks++;
}

static void on_reduce(void *from, void *to, int *count, MPI_Datatype *type) {
  int bytes;
  CALL(MPI_Type_size(*type, &bytes));
  memcpy(to, from, (size_t)bytes * *count);
}

static int on_query(void *state, MPI_Status *status) {
  (void)state;
  callbacks++;
  CALL(MPI_Status_set_cancelled(status, 0));
  return CALL(MPI_Status_set_elements(status, MPI_BYTE, 77));
}

static int on_free(void *state) { return state != NULL; }
static int on_cancel(void *state, int complete) { return state != NULL && complete; }

int main(int argc, char **argv) {
  MPI_Comm comm, copy;
  MPI_Errhandler handler;
  MPI_Op operation;
  int key;
  MPI_Init(&argc, &argv);
  join_world();
  MPI_Comm_dup(WORLD, &comm);
  MPI_Comm_create_keyval(on_copy, on_delete, &key, NULL);
  MPI_Comm_set_attr(comm, key, NULL);
  CASE("attributes") {
    CALL(MPI_Comm_dup(comm, &copy));
    CALL(MPI_Comm_free(&copy));
    CALL(MPI_Comm_delete_attr(comm, key));
  }
  MPI_Comm_create_errhandler(on_error, &handler);
  MPI_Comm_set_errhandler(comm, handler);
  CASE("an error handler") {
    /* Once a handler has returned, MPICH 5 reports success. */
    int code = CALL(MPI_Bcast(out, 0, MPI_INT, size, comm));
    expect("MPI_Bcast", "errors", code != MPI_SUCCESS);
  }
  MPI_Op_create(on_reduce, 1, &operation);
  CASE("an operation") { MOVES(16, 16, MPI_Allreduce(out, in, 4, MPI_INT, operation, comm)); }
  CASE("a generalized request") {
    MPI_Request request;
    MPI_Status status;
    CALL(MPI_Grequest_start(on_query, on_free, on_cancel, NULL, &request));
    CALL(MPI_Grequest_complete(request));
    CALL(MPI_Wait(&request, &status));
  }
  MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
  CASE("a library that cleans up in finalize") { MPI_Finalize(); }
  REQUIRE(callbacks >= 6);
  return 0;
}
