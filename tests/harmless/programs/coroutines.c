/* Two coroutines each exchange ROUNDS messages. They switch where the argument says:
 *
 *   between   between two calls
 *   operation inside MPI_Reduce_local, from the program's operation
 *   query     inside MPI_Waitall, from a generalised request's callback
 *   threads   as for "operation", but each time a new thread resumes them
 *   cancelled the first is dropped inside that call, and its stack is unmapped */
#define _GNU_SOURCE
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

enum { ROUNDS = 100, STACK = 1 << 20 };
static ucontext_t scheduler, coroutines[2];
static int current, finished[2], wrong;
static const char *mode;

static int is(const char *name) { return strcmp(mode, name) == 0; }
static void yield(void) { swapcontext(&coroutines[current], &scheduler); }

static void yielding_operation(void *in, void *out, int *count, MPI_Datatype *type) {
  (void)in, (void)out, (void)count, (void)type;
  yield();
}

static int yielding_query(void *state, MPI_Status *status) {
  (void)state;
  yield();
  status->MPI_SOURCE = status->MPI_TAG = 0;
  return PMPI_Status_set_cancelled(status, 0) || PMPI_Status_set_elements(status, MPI_BYTE, 0);
}

static int on_free(void *state) { return state != NULL; }
static int on_cancel(void *state, int complete) { return state && complete; }

static void body(void) {
  int tag = current, received, operand = 0;
  MPI_Op operation;
  MPI_Op_create(yielding_operation, 1, &operation);
  for (int round = 0; round < ROUNDS; round++) {
    MPI_Request requests[3] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    if (is("operation") || is("threads") || is("cancelled"))
      MPI_Reduce_local(&round, &operand, 1, MPI_INT, operation);
    MPI_Irecv(&received, 1, MPI_INT, 0, tag, MPI_COMM_WORLD, &requests[0]);
    MPI_Isend(&round, 1, MPI_INT, 0, tag, MPI_COMM_WORLD, &requests[1]);
    if (is("between"))
      yield();
    if (is("query")) {
      MPI_Grequest_start(yielding_query, on_free, on_cancel, NULL, &requests[2]);
      MPI_Grequest_complete(requests[2]);
    }
    MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
    wrong += received != round;
  }
  finished[tag] = 1;
}

static void *resume(void *unused) {
  swapcontext(&scheduler, &coroutines[current]);
  return unused;
}

int main(int argc, char **argv) {
  int provided;
  mode = argv[1];
  MPI_Init_thread(&argc, &argv, is("threads") ? MPI_THREAD_SERIALIZED : MPI_THREAD_SINGLE,
                  &provided);
  char *stacks = mmap(NULL, 2 * STACK, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (int i = 0; i < 2; i++) {
    getcontext(&coroutines[i]);
    coroutines[i].uc_stack = (stack_t){.ss_sp = stacks + (1 - i) * STACK, .ss_size = STACK};
    coroutines[i].uc_link = &scheduler;
    makecontext(&coroutines[i], body, 0);
  }
  for (; !finished[0] || !finished[1]; current = !current) {
    pthread_t thread;
    if (finished[current])
      continue;
    if (!is("threads"))
      resume(NULL);
    else if (pthread_create(&thread, NULL, resume, NULL) == 0)
      pthread_join(thread, NULL);
    if (is("cancelled") && current == 0)
      finished[0] = munmap(stacks + STACK, STACK) == 0;
  }
  MPI_Finalize();
  printf("%d wrong\n", wrong);
}
