/* Starting the Go runtime late, and so that the program cannot tell. The build
 * takes Go's constructor out of .init_array and exposes two of its internals. */
#include <elf.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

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
  /* setuid signals every thread, and before glibc 2.34 its handler would run on a
   * goroutine's small stack unless Go moved it. Programs cannot see this signal. */
  enum { SETXID = 33 };
  for (size_t i = 0; i < CL_LENGTH(cl_go_signals); i++)
    if (i != SETXID)
      cl_go_signals[i].flags = 0;
  return true;
}

static void *idle(void *lock) {
  pthread_mutex_lock(lock);
  pthread_mutex_unlock(lock);
  return NULL;
}

/* Go ends the process when it cannot reserve memory or start a thread, so try
 * first. With its threads it takes under 2 GiB of the address space asked for
 * here, which leaves the program the rest. `commlens doctor` has this size too. */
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

/* A step may need a new arena of 64 MiB, and a thread with one of malloc's. */
bool cl_go_has_room(void) {
  struct rlimit space, data;
  if (getrlimit(RLIMIT_AS, &space) != 0 || getrlimit(RLIMIT_DATA, &data) != 0 ||
      (space.rlim_cur == RLIM_INFINITY && data.rlim_cur == RLIM_INFINITY))
    return true;
  char text[128] = "";
  unsigned long mapped, written, page = getauxval(AT_PAGESZ);
  int file = open("/proc/thread-self/statm", O_RDONLY | O_CLOEXEC);
  if (file < 0)
    return true;
  bool known = read(file, text, sizeof text - 1) > 0 &&
               sscanf(text, "%lu %*u %*u %*u %*u %lu", &mapped, &written) == 2;
  close(file);
  return !known || (mapped * page + (144 << 20) <= space.rlim_cur &&
                    written * page + (32 << 20) <= data.rlim_cur);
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
