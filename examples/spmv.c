/* Sparse matrix-vector products, on ranks that reorder themselves to suit the
 * network as it is when they start.
 *
 *   spmv [STEPS [X Y Z]] [commlens map OPTION...]
 *
 * The matrix averages the six neighbours of each point of a 3-D grid, and each
 * rank holds the rows of a box of X by Y by Z points. The command, if given, is
 * asked for a better order of the ranks. If it fails, they keep the one they have. */
#include <ctype.h>
#include <mpi.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

extern char **environ;

enum { FACES = 6 }; /* face 2d looks down dimension d, and face 2d + 1 up */

static void *allocate(size_t count, size_t size) {
  void *memory = calloc(count, size);
  if (!memory)
    MPI_Abort(MPI_COMM_WORLD, 1);
  return memory;
}

/* ---- Reordering. This part knows nothing of the matrix, and fits any program. ---- */

/* Traffic is what a rank will send to a peer, or to MPI_PROC_NULL. */
typedef struct {
  long long peer, bytes;
} Traffic;

/* Runs the command on the two files, and reads a new rank for each process. */
static int ask(char **command, FILE *matrix, FILE *hosts, int size, int *ranks) {
  char matrix_path[32], hosts_path[32], world[16];
  snprintf(matrix_path, sizeof matrix_path, "/dev/fd/%d", fileno(matrix));
  snprintf(hosts_path, sizeof hosts_path, "/dev/fd/%d", fileno(hosts));
  snprintf(world, sizeof world, "%d", size);
  char *more[] = {"--matrix", matrix_path, "--hosts",     hosts_path, "--world-size",
                  world,      "--format",  "permutation", NULL};
  FILE *answer = tmpfile();
  if (!answer)
    return 0;
  size_t words = 0;
  while (command[words])
    words++;
  char **line = allocate(words + sizeof more / sizeof *more, sizeof *line);
  memcpy(line, command, words * sizeof *line);
  memcpy(line + words, more, sizeof more);

  /* Unlike fork, posix_spawn leaves the network's registered memory alone. */
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, fileno(answer), 1);
  pid_t child;
  int status = 1;
  int ok = posix_spawnp(&child, line[0], &actions, NULL, line, environ) == 0 &&
           waitpid(child, &status, 0) == child && status == 0;
  posix_spawn_file_actions_destroy(&actions);

  char *taken = allocate(size, 1);
  rewind(answer);
  for (int i = 0; ok && i < size; i++)
    ok = fscanf(answer, "%d", &ranks[i]) == 1 && ranks[i] >= 0 && ranks[i] < size &&
         !taken[ranks[i]]++;
  fclose(answer);
  free(taken);
  free(line);
  return ok;
}

/* Returns a communicator of the same processes, in the order that the command
 * finds best. Each rank gives the same number of peers. */
static MPI_Comm reorder(MPI_Comm comm, const Traffic *own, int peers, char **command) {
  int rank, size, length, new_rank;
  char name[MPI_MAX_PROCESSOR_NAME] = "";
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &size);
  MPI_Get_processor_name(name, &length);

  size_t gathered = rank == 0 ? size : 1;
  char *names = allocate(gathered, sizeof name);
  Traffic *all = allocate(gathered * peers, sizeof *all);
  int *ranks = allocate(gathered, sizeof *ranks);
  MPI_Gather(name, sizeof name, MPI_CHAR, names, sizeof name, MPI_CHAR, 0, comm);
  MPI_Gather(own, 2 * peers, MPI_LONG_LONG, all, 2 * peers, MPI_LONG_LONG, 0, comm);

  if (rank == 0) {
    FILE *matrix = tmpfile(), *hosts = tmpfile();
    if (matrix && hosts) {
      fprintf(matrix, "from,to,bytes\n0,0,0\n");
      for (int i = 0; i < size * peers; i++)
        if (all[i].peer != MPI_PROC_NULL)
          fprintf(matrix, "%d,%lld,%lld\n", i / peers, all[i].peer, all[i].bytes);
      for (int i = 0; i < size; i++)
        fprintf(hosts, "%s\n", names + i * sizeof name);
    }
    if (!matrix || !hosts || fflush(matrix) || fflush(hosts) ||
        !ask(command, matrix, hosts, size, ranks)) {
      fprintf(stderr, "spmv: %s gave no order, so the ranks keep theirs\n", command[0]);
      for (int i = 0; i < size; i++)
        ranks[i] = i;
    }
    if (matrix)
      fclose(matrix);
    if (hosts)
      fclose(hosts);
  }

  MPI_Comm reordered;
  MPI_Scatter(ranks, 1, MPI_INT, &new_rank, 1, MPI_INT, 0, comm);
  MPI_Comm_split(comm, 0, new_rank, &reordered);
  free(names);
  free(all);
  free(ranks);
  return reordered;
}

/* ---- The matrix. ---- */

/* Part is a rank's share of the grid. */
typedef struct {
  int box[3], boxes[3], at[3], rows;
  int peer[FACES];
  int halo[FACES + 1]; /* where each face's values begin, after the rank's own */
} Part;

/* Matrix is a part's rows in compressed form, and the rows that its peers need. */
typedef struct {
  int *start, *column, *wanted;
  double *value;
} Matrix;

static Part part_of(MPI_Comm comm, const int box[3]) {
  Part p = {.box = {box[0], box[1], box[2]}, .rows = box[0] * box[1] * box[2]};
  int rank, size;
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &size);
  MPI_Dims_create(size, 3, p.boxes);
  for (int d = 0, stride = 1; d < 3; stride *= p.boxes[d++]) {
    p.at[d] = rank / stride % p.boxes[d];
    p.peer[2 * d] = p.at[d] > 0 ? rank - stride : MPI_PROC_NULL;
    p.peer[2 * d + 1] = p.at[d] + 1 < p.boxes[d] ? rank + stride : MPI_PROC_NULL;
  }
  for (int face = 0; face < FACES; face++)
    p.halo[face + 1] = p.halo[face] + p.rows / box[face / 2];
  return p;
}

/* Also sets each point of x to 1 plus the sum of its coordinates. */
static Matrix assemble(const Part *p, double *x) {
  size_t most = (size_t)FACES * p->rows;
  Matrix a = {allocate(p->rows + 1, sizeof(int)), allocate(most, sizeof(int)),
              allocate(p->halo[FACES], sizeof(int)), allocate(most, sizeof(double))};
  int entries = 0, seen[FACES] = {0};
  for (int row = 0; row < p->rows; a.start[++row] = entries) {
    x[row] = 1;
    for (int d = 0, stride = 1; d < 3; stride *= p->box[d++]) {
      int at = row / stride % p->box[d];
      x[row] += p->at[d] * p->box[d] + at;
      for (int face = 2 * d, step = -1; step <= 1; face++, step += 2) {
        int column = row + step * stride;
        if (at + step < 0 || at + step == p->box[d]) {
          int place = p->halo[face] + seen[face]++;
          a.wanted[place] = row;
          column = p->rows + place;
        }
        a.column[entries] = column;
        a.value[entries++] = 1.0 / FACES;
      }
    }
  }
  return a;
}

/* y = A x. The halo of a face with no peer stays 0. */
static void multiply(MPI_Comm comm, const Part *p, const Matrix *a, double *x, double *y,
                     double *outgoing) {
  MPI_Request requests[2 * FACES];
  MPI_Status statuses[2 * FACES];
  for (int i = 0; i < p->halo[FACES]; i++)
    outgoing[i] = x[a->wanted[i]];
  for (int face = 0; face < FACES; face++) {
    int first = p->halo[face], count = p->halo[face + 1] - first;
    MPI_Irecv(x + p->rows + first, count, MPI_DOUBLE, p->peer[face], 0, comm, &requests[face]);
    MPI_Isend(outgoing + first, count, MPI_DOUBLE, p->peer[face], 0, comm, &requests[FACES + face]);
  }
  MPI_Waitall(2 * FACES, requests, statuses);
  for (int row = 0; row < p->rows; row++) {
    double sum = 0;
    for (int i = a->start[row]; i < a->start[row + 1]; i++)
      sum += a->value[i] * x[a->column[i]];
    y[row] = sum;
  }
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  int numbers[] = {100, 32, 32, 32}, given = 0;
  for (; given < 4 && given + 1 < argc && isdigit((unsigned char)*argv[given + 1]); given++)
    numbers[given] = atoi(argv[given + 1]);
  int steps = numbers[0], *box = numbers + 1;
  char **command = given + 1 < argc ? argv + given + 1 : NULL;
  if ((command && **command == '-') || steps < 1 || box[0] < 1 || box[1] < 1 || box[2] < 1 ||
      1.0 * box[0] * box[1] * box[2] > 1e8) {
    fprintf(stderr, "usage: spmv [STEPS [X Y Z]] [commlens map OPTION...]\n");
    MPI_Finalize();
    return 2;
  }

  /* Reorder before any data exists, so that none has to move. */
  MPI_Comm comm = MPI_COMM_WORLD;
  Part p = part_of(comm, box);
  if (command) {
    Traffic traffic[FACES];
    for (int face = 0; face < FACES; face++) {
      long long values = p.halo[face + 1] - p.halo[face];
      traffic[face] = (Traffic){p.peer[face], values * sizeof(double) * steps};
    }
    comm = reorder(comm, traffic, FACES, command);
    p = part_of(comm, box);
  }

  double *x = allocate(p.rows + p.halo[FACES], sizeof *x);
  double *y = allocate(p.rows + p.halo[FACES], sizeof *y);
  double *outgoing = allocate(p.halo[FACES], sizeof *outgoing);
  Matrix a = assemble(&p, x);

  MPI_Barrier(comm);
  double start = MPI_Wtime();
  for (int step = 0; step < steps; step++) {
    multiply(comm, &p, &a, x, y, outgoing);
    double *old = x;
    x = y;
    y = old;
  }
  double own_time = MPI_Wtime() - start, own_sum = 0, longest, sum;
  for (int row = 0; row < p.rows; row++)
    own_sum += x[row];
  MPI_Reduce(&own_time, &longest, 1, MPI_DOUBLE, MPI_MAX, 0, comm);
  MPI_Reduce(&own_sum, &sum, 1, MPI_DOUBLE, MPI_SUM, 0, comm);

  int rank;
  MPI_Comm_rank(comm, &rank);
  if (rank == 0)
    printf("%d products in %.6f s; the sum is %.12g\n", steps, longest, sum);
  if (command)
    MPI_Comm_free(&comm);
  free(a.start);
  free(a.column);
  free(a.wanted);
  free(a.value);
  free(x);
  free(y);
  free(outgoing);
  MPI_Finalize();
  return 0;
}
