#include "lifecycle/ending.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/state.h"
#include "lifecycle/last_save.h"
#include "lifecycle/signals.h"
#include "record/attach.h"
#include "record/ring.h"
#include "record/thread.h"
#include "worker/threads.h"
#include "worker/worker.h"

static void (*next_exit)(int), (*next_quick_exit)(int);
static int (*next_dlclose)(void *);

bool cl_exit_finalizes;

static void on_process_exit(int status, void *unused) {
  (void)unused;
  cl_save_last(cl_exit_finalizes && status == 0 ? CL_SAVE_FINALIZE : CL_SAVE_EXIT, status);
}

/* Fatal MPI errors end here, and so does Python's os._exit. */
CL_EXPORT void _exit(int status) {
  cl_save_last(CL_SAVE_EXIT, status);
  if (next_exit)
    next_exit(status);
  for (;;)
    syscall(SYS_exit_group, status);
}

CL_EXPORT void _Exit(int status) { _exit(status); }

static int quick_status; /* which at_quick_exit does not pass on */

static void on_quick_exit(void) { cl_save_last(CL_SAVE_EXIT, quick_status); }

CL_EXPORT void quick_exit(int status) {
  quick_status = status;
  if (next_quick_exit)
    next_quick_exit(status);
  _exit(status);
}

static void in_child(void) {
  cl_turn_off();
  cl_unwatch_signals();
}

static bool program_has_threads(void) {
  DIR *tasks = opendir("/proc/self/task");
  bool found = !tasks;
  for (struct dirent *task; !found && (task = readdir(tasks));) {
    int id = atoi(task->d_name);
    char path[64], name[32] = "";
    snprintf(path, sizeof path, "/proc/self/task/%d/comm", id);
    FILE *file = id > 0 && id != getpid() ? fopen(path, "re") : NULL;
    if (file) {
      found = fgets(name, sizeof name, file) && strcmp(name, CL_THREAD_NAME "\n") != 0;
      fclose(file);
    }
  }
  if (tasks)
    closedir(tasks);
  return found;
}

/* After pthread_exit from main, a process ends with its last thread. Go's never
 * end, so this one does what the last would. A listing can miss a thread that
 * starts meanwhile, so several in a row must agree. */
static void *outlive_program(void *mask) {
  prctl(PR_SET_NAME, CL_THREAD_NAME);
  for (int alone = 0; alone < 3; alone = program_has_threads() ? 0 : alone + 1)
    usleep(30000);
  pthread_sigmask(SIG_SETMASK, mask, NULL);
  exit(0);
}

/* Called when the main thread exits and when the worker starts, in either order.
 * The new thread runs the program's exit handlers, so its stack is of the usual
 * size. Without one, the main thread stays for the job. */
static void expect_last_thread(void *main_thread) {
  static int calls;
  if (__atomic_add_fetch(&calls, 1, __ATOMIC_SEQ_CST) != 2 || !cl_is_own_process())
    return;
  static sigset_t mask;
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &mask);
  pthread_attr_t attributes;
  size_t usual;
  pthread_attr_init(&attributes);
  pthread_attr_getstacksize(&attributes, &usual);
  pthread_attr_setstacksize(&attributes, usual + cl_stack_bytes());
  pthread_t thread;
  if (pthread_create(&thread, &attributes, outlive_program, &mask) != 0 && main_thread)
    outlive_program(&mask);
  pthread_sigmask(SIG_SETMASK, &mask, NULL);
}

void cl_watch_process(void) {
  pthread_atfork(NULL, NULL, in_child);
  expect_last_thread(NULL);
}

/* The worker must place a library's addresses while it is still there, and must
 * forget them afterwards. */
static void report_unload(void) {
  int saved = errno;
  cl_annotate(cl_attached_self(), CL_OP_UNLOAD, NULL, 0);
  if (cl_is_attached(cl_self))
    cl_await_drain(&cl_self->ring, cl_self->ring.head);
  errno = saved;
}

CL_EXPORT int dlclose(void *library) {
  if (!next_dlclose)
    next_dlclose = dlsym(RTLD_NEXT, "dlclose");
  /* What the MPI unloads in the course of a call holds no site. */
  bool matters = cl_is_running() && (!cl_is_attached(cl_self) || !cl_self->place.frame);
  if (matters)
    report_unload();
  int result = next_dlclose(library);
  if (matters)
    report_unload();
  return result;
}

/* An exit handler that is registered this early runs after the program's own,
 * and after its destructors, any of which may still finalize. */
__attribute__((constructor(CL_EARLY))) static void on_load(void) {
  int saved = errno;
  next_exit = dlsym(RTLD_NEXT, "_exit");
  next_quick_exit = dlsym(RTLD_NEXT, "quick_exit");
  on_exit(on_process_exit, NULL);
  at_quick_exit(on_quick_exit);
  static pthread_key_t key;
  if (pthread_key_create(&key, expect_last_thread) == 0)
    pthread_setspecific(key, &key);
  errno = saved;
}
