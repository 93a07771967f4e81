/* A regular stencil, in the ways that people write them.
 *
 *   skeleton_stencil STYLE DIMS STEPS ROUNDS [periodic] [shuffled] [diagonals] [uneven]
 *
 * STYLE is null (posts to MPI_PROC_NULL), guarded, sendrecv or persistent. */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

enum { MOST = 26, LENGTH = 256 };

static double out[MOST][LENGTH], in[MOST][LENGTH];
static int size, count, dims[3], periodic, shuffled;

static int has(char **argv, const char *word) {
  while (*argv && strcmp(*argv, word))
    argv++;
  return *argv != NULL;
}

/* The multiplier has no factor in common with the sizes that are tested. */
static int rank_of(int cell) { return shuffled ? (cell * 11 + 3) % size : cell; }

/* A way is a number in base 3, with a digit for each dimension. */
static int neighbour(int cell, int way) {
  int found = 0;
  for (int d = 0, stride = 1; d < count; stride *= dims[d++], way /= 3) {
    int at = cell / stride % dims[d] + way % 3 - 1;
    if (!periodic && (at < 0 || at >= dims[d]))
      return MPI_PROC_NULL;
    found += (at + dims[d]) % dims[d] * stride;
  }
  return rank_of(found);
}

static void compute(long rounds) {
  static volatile double x = 1;
  for (long i = 0; i < rounds; i++)
    x = x * 0.999 + 1;
}

int main(int argc, char **argv) {
  int rank, cell = 0, peers[MOST], n = 0, ways = 1;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  count = atoi(argv[2]), periodic = has(argv, "periodic"), shuffled = has(argv, "shuffled");
  MPI_Dims_create(size, count, dims);
  while (rank_of(cell) != rank)
    cell++;
  for (int d = 0; d < count; d++)
    ways *= 3;
  for (int way = 0; way < ways; way++) {
    int moves = 0;
    for (int d = 0, rest = way; d < count; d++, rest /= 3)
      moves += rest % 3 != 1;
    if (moves == 1 || (moves > 1 && has(argv, "diagonals")))
      peers[n++] = neighbour(cell, way);
  }

  /* Way n - 1 - i is the opposite of way i. */
  MPI_Request requests[2 * MOST];
  MPI_Status statuses[2 * MOST];
  int persistent = has(argv, "persistent"), sendrecv = has(argv, "sendrecv");
  int guarded = has(argv, "guarded");
  long rounds = atol(argv[4]) * (has(argv, "uneven") ? 2 + rank * 7 % 5 : 2) / 2;
  for (int i = 0; persistent && i < n; i++) {
    MPI_Recv_init(in[i], LENGTH, MPI_DOUBLE, peers[i], n - 1 - i, MPI_COMM_WORLD, &requests[i]);
    MPI_Send_init(out[i], LENGTH, MPI_DOUBLE, peers[i], i, MPI_COMM_WORLD, &requests[n + i]);
  }
  for (int step = 0; step < atoi(argv[3]); step++) {
    int posted = persistent ? 2 * n : 0;
    if (persistent)
      MPI_Startall(posted, requests);
    for (int i = 0; !persistent && i < n; i++) {
      if (sendrecv) {
        MPI_Sendrecv(out[i], LENGTH, MPI_DOUBLE, peers[i], step, in[i], LENGTH, MPI_DOUBLE,
                     peers[n - 1 - i], step, MPI_COMM_WORLD, statuses);
      } else if (!guarded || peers[i] != MPI_PROC_NULL) {
        MPI_Irecv(in[i], LENGTH, MPI_DOUBLE, peers[i], n - 1 - i, MPI_COMM_WORLD,
                  &requests[posted++]);
        MPI_Isend(out[i], LENGTH, MPI_DOUBLE, peers[i], i, MPI_COMM_WORLD, &requests[posted++]);
      }
    }
    if (posted)
      MPI_Waitall(posted, requests, statuses);
    compute(rounds);
    if (step % 5 == 4)
      MPI_Allreduce(MPI_IN_PLACE, out[0], 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  }
  for (int i = 0; persistent && i < 2 * n; i++)
    MPI_Request_free(&requests[i]);
  return MPI_Finalize();
}
