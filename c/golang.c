/* Starting the Go runtime late, and so that the program cannot tell. The build
 * takes Go's constructor out of .init_array and exposes two of its internals. */
#include <elf.h>
#include <pthread.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "worker.h"

extern void (*const __start_cl_go_init[])(int, char **, char **);

/* runtime.sigtable. Go handles, alters and unblocks only signals that have
 * flags here, so with none it leaves every handler alone and its threads take
 * no signal. The price is that a fault in Go ends the process. */
extern struct {
  int32_t flags;
  const char *name;
  intptr_t name_length;
} cl_go_signals[65];

static bool forget_signals(void) {
  if (cl_go_signals[1].name_length < 6 || memcmp(cl_go_signals[1].name, "SIGHUP", 6) != 0)
    return false;
  for (size_t i = 0; i < CL_LENGTH(cl_go_signals); i++)
    cl_go_signals[i].flags = 0;
  return true;
}

static void *idle(void *lock) {
  pthread_mutex_lock(lock);
  pthread_mutex_unlock(lock);
  return NULL;
}

/* Go ends the process when it cannot reserve memory or start a thread, so try
 * first. It takes under half of the address space asked for here, which leaves
 * the program the rest. */
static const char *missing_resource(void) {
  const size_t reserved = (size_t)3 << 30, written = (size_t)128 << 20;
  void *space = mmap(NULL, reserved, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (space == MAP_FAILED)
    return "the profiler needs 3 GiB of free address space; raise ulimit -v";
  const char *missing = NULL;
  if (mprotect(space, written, PROT_READ | PROT_WRITE) != 0)
    missing = "the profiler needs room for 128 MiB of data; raise ulimit -d";

  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  pthread_t threads[8];
  size_t started = 0;
  pthread_mutex_lock(&lock);
  while (started < CL_LENGTH(threads) && pthread_create(&threads[started], NULL, idle, &lock) == 0)
    started++;
  pthread_mutex_unlock(&lock);
  if (!missing && started < CL_LENGTH(threads))
    missing = "the profiler needs room for 8 threads; raise ulimit -u or -v, or lower ulimit -s";
  while (started)
    pthread_join(threads[--started], NULL);
  munmap(space, reserved);
  return missing;
}

const char *cl_start_go(void) {
  const char *missing = missing_resource();
  if (missing)
    return missing;
  if (!forget_signals())
    return "it was built with a version of Go that it does not know";

  /* Go reads argv, the environment and the auxiliary vector as one array. */
  static char *start[16] = {
      CL_THREAD_NAME,
      NULL,
      "GOMAXPROCS=1",
      "GOGC=25",
      "GODEBUG=asyncpreemptoff=1,containermaxprocs=0,updatemaxprocs=0,disablethp=1",
      NULL};
  static const unsigned long keys[] = {AT_PAGESZ, AT_HWCAP, AT_HWCAP2, AT_SYSINFO_EHDR};
  char **vector = start + 6;
  for (size_t i = 0; i < CL_LENGTH(keys); i++) {
    *vector++ = (char *)keys[i];
    *vector++ = (char *)getauxval(keys[i]);
  }
  __start_cl_go_init[0](1, start, start + 2);
  return NULL;
}
