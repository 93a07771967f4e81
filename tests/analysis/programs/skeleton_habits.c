/* Loops that are hard to replay or to shorten, one after another, on 4 ranks.
 *
 *   skeleton_habits STEPS CASE... */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD
enum { RANKS = 4, ROOM = 1 << 16 };

static char out[RANKS * ROOM], in[RANKS * ROOM];
static int rank, left, right, steps;
static MPI_Request requests[2 * RANKS];
static MPI_Status statuses[2 * RANKS];

static void compute(long rounds) {
  static volatile double x = 1;
  for (long i = 0; i < rounds; i++)
    x = x * 0.999 + 1;
}

static void varying(void) {
  for (int step = 0; step < steps; step++) {
    int bytes = rand() % (rank ? 40 : ROOM);
    MPI_Sendrecv(out, bytes, MPI_BYTE, right, step, in, ROOM, MPI_BYTE, left, step, WORLD,
                 statuses);
    MPI_Bcast(in, 1 + step * 37 % 101, MPI_BYTE, 1, WORLD);
    compute(rand() % 2000);
  }
}

/* Everybody sends first, which works only while the messages are buffered. */
static void eager(void) {
  for (int step = 0; step < steps; step++) {
    MPI_Send(out, 8, MPI_BYTE, right, 0, WORLD);
    MPI_Recv(in, 8, MPI_BYTE, left, 0, WORLD, statuses);
  }
}

/* Each step posts the next one's receive. */
static void ahead(void) {
  MPI_Irecv(in, ROOM, MPI_BYTE, left, 0, WORLD, &requests[0]);
  for (int step = 0; step < steps; step++) {
    MPI_Irecv(in + (step + 1) % 2 * ROOM, ROOM, MPI_BYTE, left, 0, WORLD,
              &requests[(step + 1) % 2]);
    MPI_Send(out, ROOM, MPI_BYTE, right, 0, WORLD);
    MPI_Wait(&requests[step % 2], statuses);
  }
  MPI_Cancel(&requests[steps % 2]);
  MPI_Wait(&requests[steps % 2], statuses);
  MPI_Barrier(WORLD);
}

static void any_source(void) {
  for (int step = 0; step < steps; step++) {
    compute(rand() % 20000);
    if (rank > 0)
      MPI_Send(out, 100 * rank, MPI_BYTE, 0, 0, WORLD);
    for (int i = 1; rank == 0 && i < RANKS; i++)
      MPI_Recv(in, ROOM, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, statuses);
    MPI_Barrier(WORLD);
  }
}

static void farm(void) {
  int task = 1;
  for (int left_over = 30 * steps; rank == 0 && left_over > 1 - RANKS; left_over--) {
    MPI_Recv(in, ROOM, MPI_BYTE, MPI_ANY_SOURCE, 0, WORLD, statuses);
    MPI_Send(&left_over, 1, MPI_INT, statuses[0].MPI_SOURCE, 0, WORLD);
  }
  while (rank > 0 && task > 0) {
    MPI_Send(out, 64, MPI_BYTE, 0, 0, WORLD);
    MPI_Recv(&task, 1, MPI_INT, 0, 0, WORLD, statuses);
    compute(10000 + rand() % 10000);
  }
  MPI_Barrier(WORLD);
}

static void polling(void) {
  for (int step = 0; step < steps; step++) {
    int n = 0, index, done = 0;
    for (int peer = 0; peer < RANKS; peer++) {
      MPI_Irecv(in + peer * ROOM, ROOM, MPI_BYTE, peer, 1, WORLD, &requests[n++]);
      MPI_Isend(out, 512, MPI_BYTE, peer, 1, WORLD, &requests[n++]);
    }
    MPI_Waitany(n, requests, &index, statuses);
    while (!done || index != MPI_UNDEFINED)
      MPI_Testany(n, requests, &index, &done, statuses);
    MPI_Isend(out, 24, MPI_BYTE, right, 2, WORLD, requests);
    for (done = 0; !done;)
      MPI_Iprobe(MPI_ANY_SOURCE, 2, WORLD, &done, statuses);
    MPI_Recv(in, ROOM, MPI_BYTE, statuses[0].MPI_SOURCE, 2, WORLD, statuses);
    MPI_Wait(requests, statuses);
  }
}

/* A pipeline, in which only the first two ranks meet in every tenth step. */
static void roles(void) {
  for (int step = 1; step <= steps; step++) {
    if (rank > 0)
      MPI_Recv(in, ROOM, MPI_BYTE, left, 0, WORLD, statuses);
    compute(2000);
    if (rank < RANKS - 1)
      MPI_Send(out, 1000, MPI_BYTE, right, 0, WORLD);
    if (rank < 2 && step % 5 == 0)
      MPI_Sendrecv(out, 8, MPI_BYTE, !rank, 1, in, 8, MPI_BYTE, !rank, 1, WORLD, statuses);
  }
}

static void communicators(void) {
  MPI_Comm row, column, copy;
  int counts[RANKS], offsets[RANKS], own[RANKS];
  for (int i = 0; i < RANKS; i++)
    counts[i] = 8 * (i + 1), offsets[i] = 64 * i, own[i] = 8 * (rank + 1);
  MPI_Comm_split(WORLD, rank / 2, rank, &row);
  MPI_Comm_split(WORLD, rank % 2, -rank, &column);
  for (int step = 0; step < steps; step++) {
    MPI_Iallreduce(out, in + ROOM, 3, MPI_INT, MPI_SUM, row, requests);
    MPI_Sendrecv(out, 48, MPI_BYTE, rank / 2, 0, in, ROOM, MPI_BYTE, rank / 2, 0, column, statuses);
    MPI_Wait(requests, statuses);
    MPI_Reduce(out, in, 2, MPI_DOUBLE, MPI_SUM, 1, column);
    MPI_Gatherv(out, own[0], MPI_BYTE, in, counts, offsets, MPI_BYTE, 2, WORLD);
    MPI_Scatterv(out, counts, offsets, MPI_BYTE, in, counts[rank % 2], MPI_BYTE, 0, row);
    MPI_Allgatherv(out, own[0], MPI_BYTE, in, counts, offsets, MPI_BYTE, WORLD);
    MPI_Alltoallv(out, counts, offsets, MPI_BYTE, in, own, offsets, MPI_BYTE, WORLD);
    MPI_Reduce_scatter(out, in, counts, MPI_BYTE, MPI_BOR, WORLD);
    if (step % 10 == 0) {
      MPI_Comm_dup(row, &copy);
      MPI_Alltoall(out, 16, MPI_BYTE, in, 16, MPI_BYTE, copy);
      MPI_Comm_free(&copy);
    }
  }
  MPI_Comm_free(&row);
  MPI_Comm_free(&column);
}

static void windows(void) {
  MPI_Win window;
  long *memory, one = 1, old;
  MPI_Win_allocate(ROOM, 1, MPI_INFO_NULL, WORLD, &memory, &window);
  for (int step = 0; step < steps; step++) {
    MPI_Win_fence(0, window);
    MPI_Put(out, 100 + step, MPI_BYTE, right, 0, 100 + step, MPI_BYTE, window);
    MPI_Get(in, 32, MPI_BYTE, left, 4096, 32, MPI_BYTE, window);
  }
  MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
  for (int step = 0; step < steps; step++) {
    MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
    MPI_Fetch_and_op(&one, &old, MPI_LONG, 0, 0, MPI_SUM, window);
    MPI_Raccumulate(out, 2, MPI_LONG, 0, 8, 2, MPI_LONG, MPI_SUM, window, requests);
    MPI_Wait(requests, statuses);
    MPI_Win_unlock(0, window);
  }
  MPI_Win_free(&window);
}

/* Both halves of the ranks make shared windows at the same time. */
static void halves(void) {
  MPI_Comm half;
  MPI_Win window;
  char *memory;
  MPI_Comm_split(WORLD, rank % 2, rank, &half);
  for (int step = 0; step < steps; step++) {
    MPI_Barrier(WORLD);
    MPI_Win_allocate_shared(64, 1, MPI_INFO_NULL, half, &memory, &window);
    MPI_Win_fence(0, window);
    MPI_Put(out, 64, MPI_BYTE, !(rank / 2), 0, 64, MPI_BYTE, window);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
  }
  MPI_Comm_free(&half);
}

static void files(void) {
  MPI_File file;
  MPI_File_open(WORLD, "secret", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
  for (int step = 0; step < steps; step++) {
    MPI_File_write_at(file, rank * ROOM, out, ROOM, MPI_BYTE, statuses);
    MPI_Sendrecv_replace(in, 8, MPI_BYTE, right, 0, left, 0, WORLD, statuses);
  }
  MPI_File_close(&file);
}

/* One start of messages and a collective. */
static void persistent(void) {
#if MPI_VERSION >= 4
  MPI_Send_init(out, 10, MPI_BYTE, right, 0, WORLD, &requests[0]);
  MPI_Recv_init(in, 10, MPI_BYTE, left, 0, WORLD, &requests[1]);
  MPI_Allreduce_init(out, in + ROOM, 1, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &requests[2]);
  for (int step = 0; step < steps; step++) {
    MPI_Startall(3, requests);
    MPI_Waitall(3, requests, statuses);
  }
  for (int i = 0; i < 3; i++)
    MPI_Request_free(&requests[i]);
#endif
}

int main(int argc, char **argv) {
  static const struct {
    const char *name;
    void (*run)(void);
  } cases[] = {
      {"varying", varying},       {"eager", eager},   {"ahead", ahead},
      {"any_source", any_source}, {"farm", farm},     {"polling", polling},
      {"roles", roles},           {"files", files},   {"communicators", communicators},
      {"windows", windows},       {"halves", halves}, {"persistent", persistent},
  };
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(WORLD, &rank);
  left = (rank + RANKS - 1) % RANKS, right = (rank + 1) % RANKS, steps = atoi(argv[1]);
  srand((unsigned)rank + 1);
  for (int word = 2; word < argc; word++)
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
      if (!strcmp(argv[word], cases[i].name))
        cases[i].run();
  return MPI_Finalize();
}
