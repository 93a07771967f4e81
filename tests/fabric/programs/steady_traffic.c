/* Sends at a steady rate, and sleeps rather than spins while it waits.
 *
 *   steady_traffic ring|mixed BYTES_PER_STEP STEPS FILE
 *
 * A step is 50 ms. In "ring" each rank sends the bytes to the next. In "mixed" it
 * divides them among an all-to-all, an allreduce, a put and a send. It ends early
 * once FILE is gone. */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void finish(int count, MPI_Request *requests) {
  for (int done = 0, polls = 1; !done; polls++) {
    MPI_Testall(count, requests, &done, MPI_STATUSES_IGNORE);
    if (!done && polls % 4 == 0)
      usleep(500);
  }
}

static void pass_on(char *out, char *in, int bytes, int rank, int size) {
  MPI_Request requests[2];
  MPI_Irecv(in, bytes, MPI_BYTE, (rank + size - 1) % size, 0, MPI_COMM_WORLD, &requests[0]);
  MPI_Isend(out, bytes, MPI_BYTE, (rank + 1) % size, 0, MPI_COMM_WORLD, &requests[1]);
  finish(2, requests);
}

int main(int argc, char **argv) {
  int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (argc != 5)
    MPI_Abort(MPI_COMM_WORLD, 2);
  int mixed = strcmp(argv[1], "mixed") == 0, bytes = atoi(argv[2]), steps = atoi(argv[3]);
  char *out = calloc(1, (size_t)bytes), *in = calloc(1, (size_t)bytes), *exposed;
  MPI_Win window = MPI_WIN_NULL;
  if (mixed) {
    MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &exposed, &window);
    MPI_Win_fence(0, window);
  }
  double due = MPI_Wtime();
  for (int step = 0, going = 1; step < steps && going; step++) {
    MPI_Request request;
    pass_on(out, in, mixed ? bytes / 4 : bytes, rank, size);
    if (mixed) {
      int block = bytes / 2 / size;
      MPI_Ialltoall(out, block, MPI_BYTE, in, block, MPI_BYTE, MPI_COMM_WORLD, &request);
      finish(1, &request);
      MPI_Allreduce(out, in, bytes / 16 / 8, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
      MPI_Put(out, bytes / 8, MPI_BYTE, (rank + size / 2) % size, 0, bytes / 8, MPI_BYTE, window);
      MPI_Win_fence(0, window);
    }
    int wanted = access(argv[4], F_OK) == 0;
    MPI_Iallreduce(&wanted, &going, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD, &request);
    finish(1, &request);
    double now = MPI_Wtime();
    due = due + 0.05 > now - 0.05 ? due + 0.05 : now;
    if (due > now)
      usleep((useconds_t)((due - now) * 1e6));
  }
  if (mixed)
    MPI_Win_free(&window);
  free(out);
  free(in);
  MPI_Finalize();
  return 0;
}
