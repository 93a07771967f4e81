/* On 3 ranks: names that other tools could misread, and patterns that are easy to
 * turn into a replay that hangs. */
#include <commlens.h>
#include <mpi.h>

enum { LARGE = 1 << 20 };

static char out[LARGE], in[LARGE], attached[2 * LARGE];

int main(int argc, char **argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int right = (rank + 1) % 3, left = (rank + 2) % 3;

  const char *names[] = {"=1+1", "+1", "-1", "@SUM(A1)", "a,\"b\"\nc", "caf\xc3\xa9 \xff"};
  for (unsigned i = 0; i < sizeof names / sizeof *names; i++) {
    commlens_region_begin(names[i]);
    MPI_Barrier(MPI_COMM_WORLD);
    commlens_region_end(names[i]);
  }

  /* All send before any receives, which only a buffer allows. */
  MPI_Buffer_attach(attached, sizeof attached);
  MPI_Bsend(out, LARGE, MPI_BYTE, right, 0, MPI_COMM_WORLD);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Recv(in, LARGE, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);

  /* A nonblocking collective spans a message that one of its members waits for. */
  MPI_Request request;
  if (rank == 1)
    MPI_Recv(in, LARGE, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Ibarrier(MPI_COMM_WORLD, &request);
  if (rank == 0)
    MPI_Send(out, LARGE, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE);

  /* One tag on two communicators, received in the other order. */
  MPI_Comm reversed;
  MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &reversed);
  MPI_Isend(out, LARGE, MPI_BYTE, right, 0, MPI_COMM_WORLD, &request);
  MPI_Sendrecv(out, 8, MPI_BYTE, 2 - right, 0, in, 8, MPI_BYTE, 2 - left, 0, reversed,
               MPI_STATUS_IGNORE);
  MPI_Recv(in, LARGE, MPI_BYTE, left, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Bcast(out, 100, MPI_BYTE, 0, reversed);

  commlens_region_begin("never ended");
  return MPI_Finalize();
}
