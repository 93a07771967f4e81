/* The cheapest calls of each kind, on 1 rank. */
#include "timing.h"
#include <mpi.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static double out, in;

static void send_to_nobody(int count) {
  while (count--)
    MPI_Send(&out, 1, MPI_DOUBLE, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
}

static void exchange_with_self(int count) {
  MPI_Request requests[2];
  while (count--) {
    MPI_Irecv(&in, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Isend(&out, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  }
}

/* A blocking send that has a peer, and never the size or the tag of the last. */
static void exchange_changing_sizes(int count) {
  static char from[8], to[8];
  for (MPI_Request request; count--;) {
    int size = 1 + count % 8;
    MPI_Irecv(to, size, MPI_BYTE, 0, size, MPI_COMM_WORLD, &request);
    MPI_Send(from, size, MPI_BYTE, 0, size, MPI_COMM_WORLD);
    MPI_Waitall(1, &request, MPI_STATUSES_IGNORE);
  }
}

static void poll_in_vain(int count) {
  for (int flag; count--;)
    MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
}

static void reduce(int count) {
  while (count--)
    MPI_Allreduce(&out, &in, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

/* These two give the cost of a whole round. */
static void send_beside_malloc(int count) {
  while (count--) {
    void *block = malloc(64);
    MPI_Send(&block, 1, MPI_DOUBLE, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
    free(block);
  }
}

static void send_beside_new_type(int count) {
  for (MPI_Datatype type; count--;) {
    MPI_Type_contiguous(2, MPI_INT, &type);
    MPI_Send(&out, 1, MPI_DOUBLE, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
    MPI_Type_free(&type);
  }
}

static MPI_Datatype pair;

static void make_pair(void) {
  MPI_Type_contiguous(2, MPI_INT, &pair);
  MPI_Type_commit(&pair);
}

static void exchange_pairs(int count) {
  MPI_Request requests[2];
  while (count--) {
    MPI_Irecv(&in, 1, pair, 0, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Isend(&out, 1, pair, 0, 0, MPI_COMM_WORLD, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  }
}

enum { PENDING = 10000, COMMUNICATORS = 1000, SITES = 5000 };
static MPI_Request pending[PENDING];

/* On another communicator, so that MPI need not search them. */
static void post_many(void) {
  for (int i = 0; i < PENDING; i++)
    MPI_Irecv(NULL, 0, MPI_BYTE, 0, 1, MPI_COMM_SELF, &pending[i]);
}

static void complete_many(void) {
  for (int i = 0; i < PENDING; i++)
    MPI_Send(NULL, 0, MPI_BYTE, 0, 1, MPI_COMM_SELF);
  MPI_Waitall(PENDING, pending, MPI_STATUSES_IGNORE);
}

static void make_persistent(void) {
  MPI_Recv_init(&in, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, &pending[0]);
  MPI_Send_init(&out, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, &pending[1]);
}

static void restart(int count) {
  while (count--) {
    MPI_Startall(2, pending);
    MPI_Waitall(2, pending, MPI_STATUSES_IGNORE);
  }
}

static MPI_Comm communicators[COMMUNICATORS];

static void make_communicators(void) {
  for (int i = 0; i < COMMUNICATORS; i++)
    MPI_Comm_dup(MPI_COMM_WORLD, &communicators[i]);
}

static void reduce_on_each(int count) {
  while (count--)
    MPI_Allreduce(&out, &in, 1, MPI_DOUBLE, MPI_SUM, communicators[count % COMMUNICATORS]);
}

#define TEN(x) x x x x x x x x x x
#define FIVE(x) x x x x x

static void send_from_each_site(int count) {
  while (count--) {
    FIVE(TEN(TEN(TEN(MPI_Send(&out, 1, MPI_DOUBLE, MPI_PROC_NULL, 0, MPI_COMM_WORLD);))))
  }
}

static void *call_and_rest(void *unused) {
  send_to_nobody(1);
  for (;;)
    pause();
  return unused;
}

/* With a second thread that has called MPI, a profiler must merge the two. */
static void init_with_threads(void) {
  int provided;
  pthread_t other;
  MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
  pthread_create(&other, NULL, call_and_rest, NULL);
}

/* The arguments are a case, and perhaps "threads". */
int main(int argc, char **argv) {
  static const Case cases[] = {
      {"send", 1, send_to_nobody},
      {"exchange", 3, exchange_with_self},
      {"changing", 3, exchange_changing_sizes},
      {"iprobe", 1, poll_in_vain},
      {"allreduce", 1, reduce},
      {"malloc", 1, send_beside_malloc},
      {"type", 1, send_beside_new_type},
      {"derived", 3, exchange_pairs, make_pair},
      {"persistent", 2, restart, make_persistent},
      {"pending", 3, exchange_with_self, post_many, complete_many},
      {"communicators", 1, reduce_on_each, make_communicators},
      {"sites", SITES, send_from_each_site},
      {0},
  };
  if (argc > 2)
    init_with_threads();
  else
    MPI_Init(&argc, &argv);
  int status = measure(cases, argc, argv);
  MPI_Finalize();
  return status;
}
