/* Legal programs in which a profiler's own doings could show, on 2 ranks. */
#include "world.h"
#include <pthread.h>
#include <setjmp.h>
#include <unistd.h>

static char big[100000];

static void restart_buffered_send(void) {
  static char buffer[4 * sizeof big];
  MPI_Request request;
  MPI_Buffer_attach(buffer, sizeof buffer);
  CASE("a buffered send that is restarted on its way") {
    CALL(MPI_Bsend_init(big, sizeof big, MPI_BYTE, right, 1, WORLD, &request));
    for (int i = 0; i < 3; i++) {
      MOVES(sizeof big, 0, MPI_Start(&request));
      finish(&request);
    }
    CALL(MPI_Request_free(&request));
    CALL(MPI_Barrier(WORLD));
    for (int i = 0; i < 3; i++) {
      MOVES(0, sizeof big, MPI_Recv(big, sizeof big, MPI_BYTE, left, 1, WORLD, MPI_STATUS_IGNORE));
      expect_ring(sizeof big);
    }
  }
}

/* Frees the type of a send that its peer has seen begin, and lets a larger type
 * take its place. */
static void *replace_type(void *type) {
  MPI_Recv(NULL, 0, MPI_INT, 1, 3, WORLD, MPI_STATUS_IGNORE);
  MPI_Type_free(type);
  MPI_Type_contiguous(1000, MPI_INT, type);
  MPI_Send(NULL, 0, MPI_INT, 1, 3, WORLD);
  return NULL;
}

static void free_type_in_use(void) {
  MPI_Datatype type = sparse_type(), used = type;
  expect_ring(0);
  if (rank == 0) {
    pthread_t thread;
    pthread_create(&thread, NULL, replace_type, &type);
    CASE("a type that is freed in use") { MOVES(24, 0, MPI_Ssend(out, 2, used, 1, 2, WORLD)); }
    pthread_join(thread, NULL);
  } else {
    MPI_Probe(0, 2, WORLD, MPI_STATUS_IGNORE);
    MPI_Send(NULL, 0, MPI_INT, 0, 3, WORLD);
    MPI_Recv(NULL, 0, MPI_INT, 0, 3, WORLD, MPI_STATUS_IGNORE);
    MPI_Recv(in, 6, MPI_INT, 0, 2, WORLD, MPI_STATUS_IGNORE);
  }
  expect_message(rank == 0 ? "sent" : "received", 1 - rank, 24);
}

static int wait_again(void *state, MPI_Status *status) {
  (void)state;
  status->MPI_SOURCE = status->MPI_TAG = MPI_UNDEFINED;
  MPI_Status_set_elements(status, MPI_BYTE, 0);
  MPI_Status_set_cancelled(status, 0);
  MPI_Request none = MPI_REQUEST_NULL;
  return MPI_Waitall(1, &none, MPI_STATUSES_IGNORE);
}

static int free_nothing(void *state) { return (void)state, MPI_SUCCESS; }
static int cancel_nothing(void *state, int done) { return (void)state, (void)done, MPI_SUCCESS; }

enum { PERSISTENT = 1, BESIDE_A_CALLBACK = 2, WAYS = 4 };

static void truncate_receive(int way) {
  MPI_Request requests[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
  if (rank == 0) {
    MPI_Send(out, 10, MPI_INT, 1, 4, WORLD);
    return;
  }
  if (way & BESIDE_A_CALLBACK) {
    MPI_Grequest_start(wait_again, free_nothing, cancel_nothing, NULL, &requests[0]);
    MPI_Grequest_complete(requests[0]);
  }
  MPI_Probe(0, 4, WORLD, MPI_STATUS_IGNORE);
  if (way & PERSISTENT) {
    MPI_Recv_init(in, 5, MPI_INT, 0, 4, WORLD, &requests[1]);
    MPI_Start(&requests[1]);
  } else {
    MPI_Irecv(in, 5, MPI_INT, 0, 4, WORLD, &requests[1]);
  }
  int failed = MPI_Waitall(2, requests, MPI_STATUSES_IGNORE) != MPI_SUCCESS;
  printf("way %d: failed %d, freed %d\n", way, failed, requests[1] == MPI_REQUEST_NULL);
  if (requests[1] != MPI_REQUEST_NULL)
    MPI_Request_free(&requests[1]);
}

static jmp_buf escape;

static void jump_out(MPI_Comm *comm, int *code, ...) {
  (void)comm, (void)code;
  longjmp(escape, 1);
}

static void wait_from_deeper(void) {
  volatile char deep[256] = {0};
  if (rank == 1)
    usleep(300000 + deep[0]);
  MPI_Barrier(WORLD);
}

int main(int argc, char **argv) {
  int provided, jumps = argc > 1;
  MPI_Init_thread(&argc, &argv, jumps ? MPI_THREAD_SINGLE : MPI_THREAD_MULTIPLE, &provided);
  join_world();
  if (jumps) {
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(jump_out, &handler);
    MPI_Comm_set_errhandler(WORLD, handler);
    if (!setjmp(escape))
      MPI_Send(out, 1, MPI_INT, size, 0, WORLD);
    wait_from_deeper();
    for (int way = 0; way < WAYS; way++)
      truncate_receive(way); /* with threads, Open MPI 4 hangs in this */
  } else {
    restart_buffered_send();
    free_type_in_use();
  }
  return MPI_Finalize();
}
