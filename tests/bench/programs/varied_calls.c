/* Calls as a solver makes them, on 1 rank: each size and tag is drawn at random. */
#include "timing.h"
#include <mpi.h>
#include <pthread.h>
#include <semaphore.h>

enum { MAX_BYTES = 256, MAX_PAIRS = 4 };
static _Thread_local char out[MAX_BYTES], in[MAX_PAIRS][MAX_BYTES];
static _Thread_local MPI_Comm comm;

#define SIZE(bits) (1 + (int)((bits) >> 3) % MAX_BYTES)
#define TAG(bits) ((int)((bits) >> 11) % 1024)

static void send_to_nobody(int count) {
  while (count--) {
    unsigned bits = draw(), site = next_site(bits);
    AT_ANY_SITE(site, MPI_Send(out, SIZE(bits), MPI_BYTE, MPI_PROC_NULL, TAG(bits), comm));
  }
}

/* Messages this small do not wait for their receive. */
static void send_to_self(int count) {
  while (count--) {
    unsigned bits = draw(), site = next_site(bits);
    AT_ANY_SITE(site, MPI_Send(out, SIZE(bits), MPI_BYTE, 0, TAG(bits), comm));
    AT_ANY_SITE(site, MPI_Recv(in, MAX_BYTES, MPI_BYTE, 0, TAG(bits), comm, MPI_STATUS_IGNORE));
  }
}

static int source;
static void use_wildcard(void) { source = MPI_ANY_SOURCE; }

/* One to four pairs make 6 calls on average. */
static void exchange_with_self(int count) {
  MPI_Request requests[2 * MAX_PAIRS];
  while (count--) {
    int pairs = 1 + (int)(draw() % MAX_PAIRS);
    for (int i = 0; i < pairs; i++) {
      unsigned bits = draw(), site = next_site(bits);
      AT_ANY_SITE(site,
                  MPI_Irecv(in[i], MAX_BYTES, MPI_BYTE, source, TAG(bits), comm, &requests[2 * i]));
      AT_ANY_SITE(site,
                  MPI_Isend(out, SIZE(bits), MPI_BYTE, 0, TAG(bits), comm, &requests[2 * i + 1]));
    }
    MPI_Waitall(2 * pairs, requests, MPI_STATUSES_IGNORE);
  }
}

static void reduce(int count) {
  while (count--) {
    unsigned bits = draw(), site = next_site(bits);
    AT_ANY_SITE(site, MPI_Allreduce(out, in, SIZE(bits), MPI_BYTE, MPI_BOR, comm));
  }
}

static void poll_in_vain(int count) {
  for (int flag; count--;)
    MPI_Iprobe(MPI_ANY_SOURCE, TAG(draw()), comm, &flag, MPI_STATUS_IGNORE);
}

/* A second thread makes as many calls, on a communicator of its own. */
static sem_t begun, finished;
static int shared_count;

static void *follow(void *own) {
  comm = *(MPI_Comm *)own;
  while (sem_wait(&begun) == 0) {
    exchange_with_self(shared_count);
    sem_post(&finished);
  }
  return NULL;
}

static void start_second_thread(void) {
  static MPI_Comm other;
  pthread_t thread;
  MPI_Comm_dup(comm, &other);
  sem_init(&begun, 0, 0);
  sem_init(&finished, 0, 0);
  pthread_create(&thread, NULL, follow, &other);
}

static void exchange_in_two_threads(int count) {
  shared_count = count;
  sem_post(&begun);
  exchange_with_self(count);
  sem_wait(&finished);
}

/* Computation between calls, which leaves nothing of theirs in a core's own caches. */
static void evict(void) {
  static volatile char field[4 << 20];
  for (size_t i = 0; i < sizeof field; i += 64)
    field[i]++;
}

int main(int argc, char **argv) {
  static const Case cases[] = {
      {"send", 1, send_to_nobody},
      {"send_receive", 2, send_to_self},
      {"exchange", 6, exchange_with_self},
      {"wildcard", 6, exchange_with_self, use_wildcard},
      {"allreduce", 1, reduce},
      {"iprobe", 1, poll_in_vain},
      {"threads", 12, exchange_in_two_threads, start_second_thread},
      {"cold", 6, exchange_with_self, .between = evict},
      {0},
  };
  int provided, threads = argc > 1 && strcmp(argv[1], "threads") == 0;
  MPI_Init_thread(&argc, &argv, threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
  comm = MPI_COMM_WORLD;
  int status = measure(cases, argc, argv);
  MPI_Finalize();
  return status;
}
