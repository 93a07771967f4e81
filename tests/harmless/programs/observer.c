/* Prints all that it can see of its own process: before init, after many calls,
 * in a child and after finalize. */
#define _GNU_SOURCE
#include "either.h"
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <fenv.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static void print_set(const sigset_t *set) {
  for (int number = 1; number < NSIG; number++)
    if (sigismember(set, number) == 1)
      printf(" %d", number);
  puts("");
}

static void print_signals(const char *when) {
  enum { RESTORER = 0x04000000 }; /* the C library adds this to any action that is set */
  for (int number = 1; number < NSIG; number++) {
    struct sigaction action;
    Dl_info home = {.dli_fname = "none"};
    if (sigaction(number, NULL, &action) != 0)
      continue;
    dladdr((void *)action.sa_handler, &home);
    printf("%s: signal %d handler %s+%tx flags %x mask", when, number, home.dli_fname,
           (char *)action.sa_handler - (char *)home.dli_fbase, action.sa_flags & ~RESTORER);
    print_set(&action.sa_mask);
  }
  sigset_t set;
  sigprocmask(SIG_BLOCK, NULL, &set);
  printf("%s: blocked", when);
  print_set(&set);
  sigpending(&set);
  printf("%s: pending", when);
  print_set(&set);
  stack_t stack;
  sigaltstack(NULL, &stack);
  printf("%s: signal stack %zu\n", when, stack.ss_size);
}

static void observe(const char *when) {
  const char *error = dlerror();
  printf("%s: dlerror %s\n", when, error && strstr(error, "commlens") ? error : "not ours");
  print_signals(when);
  for (int resource = 0; resource < RLIM_NLIMITS; resource++) {
    struct rlimit limit;
    getrlimit(resource, &limit);
    printf("%s: limit %d %lu %lu\n", when, resource, limit.rlim_cur, limit.rlim_max);
  }
  int open[16] = {0}; /* by type, since the MPI's threads race for the numbers */
  struct stat file;
  for (int descriptor = 0; descriptor < 256; descriptor++)
    if (fstat(descriptor, &file) == 0)
      open[file.st_mode >> 12]++;
  for (int type = 0; type < 16; type++)
    printf("%s: descriptors of type %d: %d\n", when, type, open[type]);
  for (char **pair = environ; *pair; pair++)
    if (strncmp(*pair, "LD_PRELOAD=", 11) != 0)
      printf("%s: variable %.*s\n", when,
             (int)strcspn(*pair, strncmp(*pair, "GO", 2) == 0 ? "" : "="), *pair);
  char name[16];
  cpu_set_t cpus;
  prctl(PR_GET_NAME, name);
  sched_getaffinity(0, sizeof cpus, &cpus);
  printf("%s: name %s cpus %d umask %o dumpable %d rounding %d\n", when, name, CPU_COUNT(&cpus),
         umask(022), prctl(PR_GET_DUMPABLE), fegetround());
  fflush(stdout);
}

int main(void) {
  struct rlimit files;
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = 256;
  setrlimit(RLIMIT_NOFILE, &files);
  fesetround(FE_UPWARD);
  observe("before init");
  INIT();
  observe("after init");

  int changes = 0; /* over several turns of the profiler's buffer */
  for (int i = 0; i < 50000; i++) {
    errno = EDOM;
    is_first();
    changes += errno != EDOM;
  }
  printf("errno changed %d times\n", changes);
  usleep(50000); /* for snapshots */
  observe("after calls");
  if (fork() == 0) {
    observe("in a child");
    _exit(0);
  }
  wait(NULL);
  if (system("grep -E '^(SigBlk|SigIgn)' /proc/self/status; ulimit -n") != 0)
    return 1;
  FINALIZE();
  observe("after finalize");
  return 0;
}
