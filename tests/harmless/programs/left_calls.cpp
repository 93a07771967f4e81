// An error handler leaves calls by longjmp or by an exception. One is a wait for many
// requests, with a receive that is too short, which not every MPI notices.
#define OMPI_SKIP_MPICXX
#include "own_status.h"
#include <csetjmp>
#include <cstdio>
#include <cstring>
#include <mpi.h>
#include <vector>

enum { ROUNDS = 500, REQUESTS = 10000 };
static std::jmp_buf escape;
static bool jumps;
static int left;
static std::vector<MPI_Request> requests(REQUESTS, MPI_REQUEST_NULL);

static void leave(MPI_Comm *, int *, ...) {
  left++;
  if (jumps)
    std::longjmp(escape, 1);
  throw 0;
}

static void fail() {
  static int two[2], one;
  MPI_Irecv(&one, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &requests.back());
  MPI_Send(two, 2, MPI_INT, 0, 0, MPI_COMM_WORLD);
  static int rounds;
  const int count = rounds++ % 5 ? REQUESTS : 1;
  try {
    if (!setjmp(escape))
      MPI_Waitall(count, &requests[REQUESTS - count], MPI_STATUSES_IGNORE);
  } catch (int) {
  }
  try {
    if (!setjmp(escape))
      MPI_Comm_call_errhandler(MPI_COMM_WORLD, MPI_ERR_OTHER);
  } catch (int) {
  }
}

static void at_depth(int depth, void (*function)()) {
  volatile char unwritten[2048];
  unwritten[0] = 0;
  depth ? at_depth(depth - 1, function) : function();
  unwritten[1] = unwritten[0];
}

int main(int argc, char **argv) {
  jumps = std::strcmp(argv[1], "longjmp") == 0;
  MPI_Init(&argc, &argv);
  MPI_Errhandler handler;
  MPI_Comm_create_errhandler(leave, &handler);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
  for (int round = 0; round < ROUNDS; round++) {
    at_depth(round % 3, fail);
    at_depth(round % 4, [] { MPI_Barrier(MPI_COMM_WORLD); });
  }
  MPI_Finalize();
  std::printf("left %d\n", left);
  std::fprintf(stderr, "peak %ld\n", own_status("VmHWM:") >> 10);
}
