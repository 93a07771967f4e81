/* A small runtime of its own with annotations, in a program that allocates
 * beside the MPI: on threads, in a callback and in children. */
#include "expect.h"
#include <mpi.h>
#include <pthread.h>
#include <stdint.h>
#include <sys/wait.h>
#include <unistd.h>

#define OWN_BYTES (64 << 20) /* far more than any MPI takes */

static void *volatile kept;
static int done;

static void make_team(int members) {
  commlens_memory_start("team");
  kept = malloc(1000);
  for (int i = 0; i < members; i++) {
    commlens_memory_start("member");
    kept = realloc(calloc(5, 2), 200);
    kept = strdup("1234567");
    commlens_memory_stop("member");
  }
  free(malloc(1 << 20));
  void *stays = kept = aligned_alloc(64, 128);
  volatile size_t too_much = SIZE_MAX / 2;
  REQUIRE(realloc(stays, too_much) == NULL);
  commlens_memory_stop("team");
}

static void *churn(void *unused) {
  kept = malloc(OWN_BYTES);
  while (!__atomic_load_n(&done, __ATOMIC_RELAXED)) {
    commlens_memory_start("scratch");
    void *block = malloc(100);
    commlens_memory_stop("scratch");
    free(block);
  }
  return unused;
}

static int copy(MPI_Comm comm, int key, void *state, void *in, void *out, int *flag) {
  (void)comm, (void)key, (void)state, (void)in;
  char *text;
  REQUIRE(asprintf(&text, "%*s", OWN_BYTES / 8, "") > 0);
  *(void **)out = malloc(OWN_BYTES);
  *flag = 1;
  return MPI_SUCCESS;
}

int main(int argc, char **argv) {
  int provided, key, status;
  pthread_t thread;
  MPI_Comm twin;
  make_team(2);
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  make_team(3);
  kept = malloc(OWN_BYTES);
  MPI_Comm_create_keyval(copy, MPI_COMM_NULL_DELETE_FN, &key, NULL);
  MPI_Comm_set_attr(MPI_COMM_WORLD, key, &key);
  MPI_Comm_dup(MPI_COMM_WORLD, &twin);

  REQUIRE(pthread_create(&thread, NULL, churn, NULL) == 0);
  for (int i = 0; i < 20; i++) {
    pid_t child = fork();
    if (child == 0) {
      for (int k = 0; k < 1000; k++)
        make_team(1);
      _exit(0);
    }
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
  }
  __atomic_store_n(&done, 1, __ATOMIC_RELAXED);
  pthread_join(thread, NULL);

  commlens_memory_start("left");
  commlens_memory_stop("right");
  MPI_Finalize();
  return 0;
}
