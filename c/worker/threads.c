#include "worker/threads.h"

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/budget.h"
#include "base/shared.h"

#define FRAME_BYTES (256 << 10)

typedef struct {
  void *(*function)(void *), *argument;
  char *stack;
  sem_t started;
} launch;

static __thread char *own_stack __attribute__((tls_model("initial-exec")));

pid_t cl_first_threads[1 + CL_GO_THREADS];
static size_t thread_count;

void *cl_own_stack(void) { return own_stack; }

size_t cl_stack_bytes(void) {
  static size_t bytes;
  if (!bytes) {
    /* Every glibc since 2.15 has this, and nothing public tells the size. */
    size_t (*least)(const pthread_attr_t *) = dlsym(RTLD_DEFAULT, "__pthread_get_minstack");
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    size_t page = (size_t)getpagesize();
    bytes = (FRAME_BYTES + (least ? least(&attributes) : 0) + page - 1) / page * page;
  }
  return bytes;
}

/* The C library has cleared this thread's copy of the program's variables, and so
 * has made it resident. */
static void release_zero_pages(char *from, const char *end) {
  size_t page = (size_t)getpagesize();
  for (char *at = from; at < end; from = at += page) {
    while (at < end && !*at && memcmp(at, at + 1, page - 1) == 0)
      at += page;
    if (at > from)
      syscall(SYS_madvise, from, at - from, MADV_DONTNEED);
  }
}

static void *begin(void *argument) {
  launch *shared = argument;
  void *(*function)(void *) = shared->function;
  argument = shared->argument;
  own_stack = shared->stack;
  size_t number = __atomic_fetch_add(&thread_count, 1, __ATOMIC_RELAXED);
  if (number < CL_LENGTH(cl_first_threads))
    cl_first_threads[number] = (pid_t)syscall(SYS_gettid);
  prctl(PR_SET_NAME, CL_THREAD_NAME);
  uintptr_t above_frames = ((uintptr_t)__builtin_frame_address(0) | (getpagesize() - 1)) + 1;
  if (cl_stack_bytes() > 2 * FRAME_BYTES)
    release_zero_pages((char *)above_frames, own_stack + cl_stack_bytes());
  sem_post(&shared->started);
  return function(argument);
}

bool cl_start_thread(void *(*function)(void *), void *argument) {
  size_t bytes = cl_stack_bytes();
  launch shared = {.function = function, .argument = argument, .stack = cl_map(NULL, bytes)};
  if (!shared.stack)
    return false;
  mprotect(shared.stack, (size_t)getpagesize(), PROT_NONE);
  sem_init(&shared.started, 0, 0);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  pthread_attr_setstack(&attributes, shared.stack, bytes);

  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_t thread;
  bool created = pthread_create(&thread, &attributes, begin, &shared) == 0;
  while (created && sem_wait(&shared.started) != 0)
    continue;
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  if (!created)
    cl_unmap(shared.stack, bytes);
  return created;
}

/* pthread_join would return while a thread still counts towards the limit. */
void cl_await_threads(void) {
  int patience_ms = 5000;
  for (size_t i = 0; i < CL_LENGTH(cl_first_threads) && cl_first_threads[i]; i++)
    while (syscall(SYS_tgkill, getpid(), cl_first_threads[i], 0) == 0 && patience_ms-- > 0)
      usleep(1000);
}

/* For a kernel before 5.9. */
static bool unshare_and_close(void) {
  if (unshare(CLONE_FILES) != 0)
    return false;
  close(STDIN_FILENO); /* the table may be full */
  DIR *files = opendir("/proc/thread-self/fd");
  for (struct dirent *entry; files && (entry = readdir(files));)
    if (atoi(entry->d_name) > STDERR_FILENO && atoi(entry->d_name) != dirfd(files))
      close(atoi(entry->d_name));
  if (files)
    closedir(files);
  return true;
}

void cl_leave_descriptors(void) {
  enum { CLOSE_RANGE = 436, UNSHARE_FIRST = 2 }; /* old headers lack them */
  if (syscall(CLOSE_RANGE, 3, ~0u, UNSHARE_FIRST) != 0 && !unshare_and_close())
    return;
  close(STDIN_FILENO);
  close(STDOUT_FILENO);
  for (int null = 0; null >= 0 && null < STDERR_FILENO;)
    if ((null = open("/dev/null", O_RDWR)) > STDERR_FILENO)
      close(null);
}
