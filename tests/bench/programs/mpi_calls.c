/* The same few calls over and over, on 1 rank, beside what might make them slower. */
#include "timing.h"
#include <mpi.h>
#include <stdlib.h>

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

int main(int argc, char **argv) {
  static const Case cases[] = {
      {"send", 1, send_to_nobody},
      {"exchange", 3, exchange_with_self},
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
  MPI_Init(&argc, &argv);
  int status = measure(cases, argc, argv);
  MPI_Finalize();
  return status;
}
