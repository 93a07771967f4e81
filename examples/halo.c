/* Heat diffusion on a torus, cut into strips: one for each rank.
 *
 *   halo [STEPS]
 *
 * Each step swaps one row with both neighbours, and every tenth sums the heat.
 * Higher ranks get more rows, so that the report has an imbalance to show. */
#include <commlens.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { COLUMNS = 512, FEWEST_ROWS = 256, EXTRA_ROWS = 64, UPWARD = 1, DOWNWARD = 2 };

typedef double Row[COLUMNS];

/* A strip's own rows are 1 to rows. Rows 0 and rows + 1 are its halo. */
static void exchange_halos(Row *strip, int rows, int above, int below) {
  MPI_Request requests[4];
  commlens_region_begin("exchange");
  MPI_Irecv(strip[0], COLUMNS, MPI_DOUBLE, above, DOWNWARD, MPI_COMM_WORLD, &requests[0]);
  MPI_Irecv(strip[rows + 1], COLUMNS, MPI_DOUBLE, below, UPWARD, MPI_COMM_WORLD, &requests[1]);
  MPI_Isend(strip[1], COLUMNS, MPI_DOUBLE, above, UPWARD, MPI_COMM_WORLD, &requests[2]);
  MPI_Isend(strip[rows], COLUMNS, MPI_DOUBLE, below, DOWNWARD, MPI_COMM_WORLD, &requests[3]);
  MPI_Status statuses[4];
  MPI_Waitall(4, requests, statuses);
  commlens_region_end("exchange");
}

static void diffuse(Row *from, Row *to, int rows) {
  commlens_region_begin("diffuse");
  for (int i = 1; i <= rows; i++)
    for (int j = 0; j < COLUMNS; j++)
      to[i][j] = (from[i - 1][j] + from[i + 1][j] + from[i][(j + COLUMNS - 1) % COLUMNS] +
                  from[i][(j + 1) % COLUMNS]) /
                 4;
  commlens_region_end("diffuse");
}

static double total_heat(Row *strip, int rows) {
  double own = 0, total;
  for (int i = 1; i <= rows; i++)
    for (int j = 0; j < COLUMNS; j++)
      own += strip[i][j];
  MPI_Allreduce(&own, &total, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  return total;
}

int main(int argc, char **argv) {
  int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);

  int steps = argc > 1 ? atoi(argv[1]) : 200;
  int rows = FEWEST_ROWS + EXTRA_ROWS * (rank % 4);
  Row *strip = calloc(rows + 2, sizeof(Row)), *next = calloc(rows + 2, sizeof(Row));
  if (!strip || !next)
    MPI_Abort(MPI_COMM_WORLD, 1);
  double heat = 1000.0 * size;
  strip[1][0] = 1000;

  commlens_region_begin("solve");
  for (int step = 1; step <= steps; step++) {
    exchange_halos(strip, rows, (rank + size - 1) % size, (rank + 1) % size);
    diffuse(strip, next, rows);
    Row *old = strip;
    strip = next;
    next = old;
    if (step % 10 == 0)
      heat = total_heat(strip, rows);
  }
  commlens_region_end("solve");

  if (rank == 0)
    printf("heat after %d steps: %.3f\n", steps, heat);
  free(strip);
  free(next);
  MPI_Finalize();
  return 0;
}
