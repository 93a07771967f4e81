#include "worker/golang.h"

#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

#include "base/budget.h"
#include "base/shared.h"
#include "worker/go_resources.h"
#include "worker/threads.h"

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

const char *cl_obstacle_to_go(void) {
  static char text[160];
  const char *preloaded = getenv("LD_PRELOAD");
  if (preloaded && strstr(preloaded, "/vgpreload_"))
    return "valgrind would report errors in the profiler's Go runtime";
  size_t needed = CL_START_SPACE + (1 + CL_GO_THREADS) * cl_stack_bytes();
  if (cl_budget_left() >= needed)
    return NULL;
  snprintf(text, sizeof text,
           "the profiler takes at most 5%% of ulimit -v and of ulimit -d; raise both to %zu MiB",
           ((CL_FIXED_SPACE + needed) * CL_LIMIT_SHARE >> 20) + 1);
  return text;
}

const char *cl_start_go(void (*stop)(const char *reason)) {
  if (!forget_signals())
    return "it was built with a version of Go that it does not know";
  const char *missing = cl_provide_for_go(stop);
  if (missing)
    return missing;

  /* Go reads argv, the environment and the auxiliary vector as one array. */
  static char *start[17] = {
      CL_THREAD_NAME,
      NULL,
      "GOMAXPROCS=2",
      "GOGC=off",           /* the rank collects; see profiler/rank/collector.go */
      "GOMEMLIMIT=1000MiB", /* with a goal over 1 GiB, Go would ask for huge pages */
      "GODEBUG=asyncpreemptoff=1,containermaxprocs=0,updatemaxprocs=0,disablethp=1,"
      "memprofilerate=0,profstackdepth=0,gcshrinkstackoff=1",
      NULL};
  static const unsigned long keys[] = {AT_PAGESZ, AT_HWCAP, AT_HWCAP2, AT_SYSINFO_EHDR};
  char **vector = start + 7;
  for (size_t i = 0; i < CL_LENGTH(keys); i++) {
    *vector++ = (char *)keys[i];
    *vector++ = (char *)getauxval(keys[i]);
  }
  __start_cl_go_init[0](1, start, start + 2);
  return NULL;
}
