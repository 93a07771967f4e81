/* After five barriers, rank 0 ends in the way that the argument names. A number
 * is a signal. The other ranks wait for it, unless all end alike. */
#define _GNU_SOURCE
#include "either.h"
#include <glob.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static const char *ending = "";
static int *volatile nowhere = (int *)16;

static int is(const char *name) { return strcmp(ending, name) == 0; }

static void finalize(void) { FINALIZE(); }
static void meet(void) { BARRIER(); }

__attribute__((destructor)) static void destructor(void) {
  if (is("destructor"))
    finalize();
}

__attribute__((noinline)) void *crash(void *unused) {
  *nowhere = 1;
  return unused;
}

static void *exit_soon(void *unused) {
  usleep(100000);
  _exit(0);
  return unused;
}

static void *crash_soon(void *unused) {
  usleep(100000);
  return crash(unused);
}

/* One thread ends the rank, and another would have, a moment later. */
static void end_twice(void) {
  pthread_t thread;
  if (is("exit-then-segfault") && pthread_create(&thread, NULL, crash_soon, NULL) == 0)
    _exit(3);
  if (is("signal-then-exit") && pthread_create(&thread, NULL, exit_soon, NULL) == 0)
    raise(SIGUSR2);
}

#ifndef SHMEM
/* Profiled ranks take their files' names in the background, soon after init. */
static void await_files(size_t count) {
  size_t found = getenv("LD_PRELOAD") ? 0 : count;
  for (int tries = 0; found < count && tries < 2000; tries++) {
    glob_t files;
    usleep(10000);
    found = glob("commlens-*/rank-*.profile.zst", 0, NULL, &files) == 0 ? files.gl_pathc : 0;
    globfree(&files);
  }
}
#endif

static void end_alone(void) {
  pthread_t thread;
  end_twice();
  if (is("abort"))
    ABORT(7);
  if (is("exit"))
    exit(3);
  if (is("_exit"))
    _exit(4);
  if (is("quick_exit"))
    quick_exit(5);
  if (is("assert"))
    abort();
  if (is("segfault"))
    crash(NULL);
  if (is("thread-segfault") && pthread_create(&thread, NULL, crash, NULL) == 0)
    pthread_join(thread, NULL);
#ifndef SHMEM
  if (is("error")) /* some MPIs are built to check no argument */
    MPI_Comm_call_errhandler(MPI_COMM_WORLD, MPI_ERR_OTHER);
  if (is("killed")) {
    await_files(2);
    raise(SIGKILL);
  }
#endif
  if (atoi(ending))
    kill(getpid(), atoi(ending));
  puts("waiting");
  fflush(stdout);
  for (;;)
    pause();
}

int main(int argc, char **argv) {
  ending = argv[argc - 1];
  if (!getenv("KEEP_CORE"))
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
  if (is("atexit"))
    atexit(finalize);
#ifdef SHMEM
  if (is("start_pes"))
    start_pes(0);
  else
#endif
    INIT();
  for (int i = 0; i < 4; i++)
    meet();
  if (is("quick_exit"))
    at_quick_exit(meet);
  else
    meet();
  if (is("finalize") || is("segfault-after-finalize"))
    finalize();
  if (is("segfault-after-finalize"))
    crash(NULL);
  if (is("finalize") || is("return") || is("atexit") || is("destructor") || is("start_pes"))
    return 0;
  if (is_first())
    end_alone();
  BARRIER(); /* never left */
  return 1;
}
