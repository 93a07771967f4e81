/* Treats its process in the way that the argument names, between two sets of
 * five barriers. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *habit;

static int is(const char *name) { return strcmp(habit, name) == 0; }

static void five_barriers(void) {
  for (int i = 0; i < 5; i++)
    MPI_Barrier(MPI_COMM_WORLD);
}

/* Fills the profiler's buffer several times. */
static void call_often(void) {
  for (int i = 0, rank; i < 50000; i++)
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
}

static void reap(pid_t child) {
  int status;
  waitpid(child, &status, 0);
  printf("child: %x\n", status);
}

static void start_children(void) {
  pid_t child;
  for (int way = 0; way < 3; way++) {
    if ((child = fork()) == 0) {
      call_often();
      if (way == 0)
        exit(5);
      if (way == 1)
        raise(SIGTERM);
      _exit(6);
    }
    reap(child);
  }
  if ((child = vfork()) == 0) {
    signal(SIGTERM, SIG_IGN);
    _exit(7);
  }
  reap(child);
  posix_spawnp(&child, "sh", NULL, NULL, (char *[]){"sh", "-c", "exit 8", NULL}, environ);
  reap(child);
  printf("system: %x\n", system("kill -TERM $$"));
}

static void break_stderr(void) {
  int ends[2];
  if (pipe(ends) != 0 || dup2(ends[1], STDERR_FILENO) < 0)
    exit(1);
  close(ends[0]);
}

/* Takes all the memory that ulimit allows but for a little, and makes the
 * profiler need more. */
static void exhaust_memory(void) {
  enum { BLOCK = 1 << 20, MOST = 1 << 14, REQUESTS = 1 << 20 };
  static void *blocks[MOST];
  static MPI_Request requests[REQUESTS];
  int taken = 0;
  while (taken < MOST && (blocks[taken] = mmap(NULL, BLOCK, PROT_READ | PROT_WRITE,
                                               MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) != MAP_FAILED)
    taken++;
  printf("exhausted: %d\n", taken < MOST);
  munmap(blocks[--taken], BLOCK);
  for (int i = 0; i < REQUESTS; i++)
    MPI_Irecv(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD, &requests[i]);
  while (taken)
    munmap(blocks[--taken], BLOCK);
}

static void *finish(void *unused) {
  usleep(is("main-exits-after-init") ? 200000 : 0);
  five_barriers();
  MPI_Finalize();
  puts("finalized");
  return unused;
}

static void *whole_job(void *unused) {
  int provided;
  pthread_t thread;
  usleep(is("main-exits-before-init") ? 100000 : 0);
  MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &provided);
  five_barriers();
  if (is("children"))
    start_children();
  if (is("chdir") && chdir("/") != 0)
    exit(1);
  if (is("clearenv"))
    clearenv();
  if (is("setuid"))
    for (int i = 0; i < 5; i++, call_often())
      printf("setuid: %d\n", setuid(getuid()));
  if (is("exhaust"))
    exhaust_memory();
  if (is("no-descriptors"))
    while (open("/dev/null", O_RDONLY) >= 0)
      continue;
  if (is("no-file-size"))
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, 0});
  if (is("main-exits-after-init") && pthread_create(&thread, NULL, finish, NULL) == 0)
    pthread_exit(NULL);
  return finish(unused);
}

int main(int argc, char **argv) {
  pthread_t thread;
  habit = argv[argc - 1];
  setvbuf(stdout, NULL, _IONBF, 0);
  if (is("broken-stderr"))
    break_stderr();
  if (is("closed-streams"))
    close(STDIN_FILENO), close(STDERR_FILENO);
  if (is("main-exits-before-init") && pthread_create(&thread, NULL, whole_job, NULL) == 0)
    pthread_exit(NULL);
  whole_job(NULL);
  if (is("main-exits-after-finalize"))
    pthread_exit(NULL);
  return 0;
}
