/* The cheapest calls of each kind, on 1 rank. */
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

int main(int argc, char **argv) {
  static const Case cases[] = {
      {"send", 1, send_to_nobody},
      {"exchange", 3, exchange_with_self},
      {"iprobe", 1, poll_in_vain},
      {"allreduce", 1, reduce},
      {"malloc", 1, send_beside_malloc},
      {"type", 1, send_beside_new_type},
      {0},
  };
  MPI_Init(&argc, &argv);
  int status = measure(cases, argc, argv);
  MPI_Finalize();
  return status;
}
