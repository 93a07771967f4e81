/* What the MPI programs that state their expectations have in common. */
#ifndef WORLD_H
#define WORLD_H

#include "expect.h"
#include <mpi.h>
#include <sched.h>

/* Open MPI 5 has MPI 4's new calls but not its large counts, so says 3.1. */
#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
#define HAS_MPI_4_CALLS 1
#endif

/* With -DLARGE_COUNTS, COUNTED(MPI_Send) is MPI_Send_c where the MPI has it. */
#if defined(LARGE_COUNTS) && MPI_VERSION >= 4
#define COUNTED(function) function##_c
typedef MPI_Count Count;
typedef MPI_Aint Displacement;
#else
#define COUNTED(function) function
typedef int Count;
typedef int Displacement;
#endif

#define WORLD MPI_COMM_WORLD

static int rank, size, left, right; /* left and right are neighbours on a ring */
int out[4096], in[4096];

static inline void join_world(void) {
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &size);
  left = (rank + size - 1) % size;
  right = (rank + 1) % size;
  for (size_t i = 0; i < sizeof out / sizeof *out; i++)
    out[i] = rank + 1;
  open_expectations(rank);
}

/* Expects one message to the right and one from the left. */
static inline void expect_ring(long long bytes) {
  expect_message("sent", right, bytes);
  expect_message("received", left, bytes);
}

static inline void finish(MPI_Request *request) { CALL(MPI_Wait(request, MPI_STATUS_IGNORE)); }

/* Returns a type of 12 bytes whose extent is 36. */
static inline MPI_Datatype sparse_type(void) {
  MPI_Datatype type;
  MPI_Type_vector(3, 1, 4, MPI_INT, &type);
  MPI_Type_commit(&type);
  return type;
}

#endif
