/* Plants one delay of each kind on 4 ranks. Before each, the ranks meet. Each
 * rank prints when it reached the planted call, by the clock that they share. */
#include <mpi.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE

static int rank, data[2];

static void arrive(const char *name, int late) {
  struct timespec now;
  MPI_Barrier(WORLD); /* meet */
  if (rank == late) {
    usleep(600000); /* ten times what a busy machine may keep a rank waiting */
  }
  clock_gettime(CLOCK_MONOTONIC, &now);
  printf("arrived %s %d %ld.%09ld\n", name, rank, (long)now.tv_sec, now.tv_nsec);
}

static void messages(void) {
  MPI_Request requests[2];
  int found = 0;

  arrive("chain", 3);
  if (rank == 3) {
    MPI_Send(data, 1, MPI_INT, 1, 0, WORLD); /* late send */
  } else if (rank == 1) {
    MPI_Recv(data, 1, MPI_INT, 3, 0, WORLD, IGNORE); /* first link */
    MPI_Send(data, 1, MPI_INT, 2, 0, WORLD);
  } else if (rank == 2) {
    MPI_Recv(data, 1, MPI_INT, 1, 0, WORLD, IGNORE); /* second link */
  }

  arrive("wildcards", 2);
  if (rank == 0) {
    for (int i = 0; i < 2; i++) {
      MPI_Irecv(&data[i], 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &requests[i]);
    }
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE); /* wait for all */
  } else if (rank < 3) {
    MPI_Send(data, 1, MPI_INT, 0, rank, WORLD);
  }

  arrive("receiver", 0);
  if (rank == 0) {
    MPI_Recv(data, 1, MPI_INT, 3, 0, WORLD, IGNORE);
  } else if (rank == 3) {
    MPI_Ssend(data, 1, MPI_INT, 0, 0, WORLD); /* synchronous send */
  }

  arrive("polling", 1);
  if (rank == 1) {
    MPI_Send(data, 1, MPI_INT, 2, 0, WORLD);
  } else if (rank == 2) {
    MPI_Irecv(data, 1, MPI_INT, 1, 0, WORLD, requests);
    while (!found) {
      MPI_Test(requests, &found, IGNORE); /* poll */
    }
  }
}

static void collectives(void) {
  MPI_Request request;
  MPI_Comm pair;
  MPI_Comm_split(WORLD, rank % 2, rank, &pair);

  arrive("allreduce", 3);
  MPI_Allreduce(data, data + 1, 1, MPI_INT, MPI_SUM, pair); /* among the odd */

  arrive("broadcast", 2);
  MPI_Bcast(data, 1, MPI_INT, 2, WORLD); /* from a late root */

  arrive("reduce", 1);
  MPI_Reduce(data, data + 1, 1, MPI_INT, MPI_SUM, 0, WORLD); /* to an early root */

  arrive("nonblocking", 0);
  MPI_Ibarrier(WORLD, &request);
  MPI_Wait(&request, IGNORE); /* for the barrier */
  MPI_Comm_free(&pair);
}

int main(int argc, char **argv) {
  static char output[4096];
  setvbuf(stdout, output, _IOFBF, sizeof output);
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(WORLD, &rank);
  messages();
  collectives();
  return MPI_Finalize();
}
