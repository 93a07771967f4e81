#include "lifecycle/signals.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/state.h"
#include "lifecycle/last_save.h"
#include "worker/worker.h"

/* The C library's own, which no other tool stands in for. */
int __sigaction(int, const struct sigaction *, struct sigaction *);

#define BIT(number) (1ull << ((number)-1))
#define FAULTS (BIT(SIGSEGV) | BIT(SIGBUS) | BIT(SIGFPE) | BIT(SIGILL) | BIT(SIGABRT))
/* These mean the end even where there is a handler; the rest only without one. */
#define ENDINGS (FAULTS | BIT(SIGTERM) | BIT(SIGINT) | BIT(SIGQUIT) | BIT(SIGXCPU))
/* These end no process, or cannot be caught. */
#define UNWATCHED                                                                                  \
  (BIT(SIGKILL) | BIT(SIGSTOP) | BIT(SIGTSTP) | BIT(SIGTTIN) | BIT(SIGTTOU) | BIT(SIGCONT) |       \
   BIT(SIGCHLD) | BIT(SIGURG) | BIT(SIGWINCH))

static struct sigaction wanted[NSIG]; /* the program's, while ours is installed */
static bool watching, busy;

static void on_signal(int number, siginfo_t *info, void *context);

static bool is_watched(int number) {
  return number > 0 && number < NSIG && !(UNWATCHED & BIT(number));
}

static void lock(sigset_t *mask) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, mask);
  while (__atomic_test_and_set(&busy, __ATOMIC_ACQUIRE))
    sched_yield();
}

static void unlock(const sigset_t *mask) {
  __atomic_clear(&busy, __ATOMIC_RELEASE);
  pthread_sigmask(SIG_SETMASK, mask, NULL);
}

static void arm(int number) {
  struct sigaction action;
  if (__sigaction(number, NULL, &action) != 0 || action.sa_sigaction == on_signal ||
      action.sa_handler == SIG_IGN || (action.sa_handler != SIG_DFL && !(ENDINGS & BIT(number))))
    return;
  wanted[number] = action;
  if (action.sa_handler == SIG_DFL) {
    action.sa_flags = SA_ONSTACK | SA_RESTART;
    sigfillset(&action.sa_mask);
  }
  action.sa_flags |= SA_SIGINFO;
  action.sa_sigaction = on_signal;
  __sigaction(number, &action, NULL);
}

static void disarm(int number) {
  struct sigaction action;
  if (__sigaction(number, NULL, &action) == 0 && action.sa_sigaction == on_signal)
    __sigaction(number, &wanted[number], NULL);
}

/* Some runtimes take faults in their stride, and some programs take SIGINT as a
 * command, so a signal that has a handler does not always stop for a save. */
static bool is_due(int number) {
  static uint64_t last_ns[NSIG];
  uint64_t now = cl_system_ns(CLOCK_MONOTONIC), last = last_ns[number];
  if (last && ((FAULTS & BIT(number)) || now - last < 10000000000))
    return false;
  last_ns[number] = now;
  return true;
}

/* The signal arrives again as the handler returns, so a core dump shows the
 * registers and the cause that it would have shown. */
static void end_by(int number, siginfo_t *info, ucontext_t *context) {
  cl_save_last(CL_SAVE_SIGNAL, number);
  __sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
  sigdelset(&context->uc_sigmask, number);
  pid_t thread = (pid_t)syscall(SYS_gettid);
  if (syscall(SYS_rt_tgsigqueueinfo, getpid(), thread, number, info) != 0)
    raise(number);
}

/* Kept apart so that on_signal has no locals, and can end in a jump. */
__attribute__((noinline)) static void *prepare(int number, siginfo_t *info, void *context) {
  int saved = errno;
  bool running = cl_is_running();
  sigset_t mask;
  if (running)
    lock(&mask);
  struct sigaction action = wanted[number];
  if (running) {
    if (action.sa_flags & SA_RESETHAND)
      arm(number);
    unlock(&mask);
  }
  if (action.sa_handler == SIG_DFL) {
    end_by(number, info, context);
  } else if (running && is_due(number)) {
    cl_yield_to_ending();
    cl_save(CL_SAVE_SIGNAL, number);
  }
  errno = saved;
  return action.sa_handler == SIG_DFL ? NULL : (void *)action.sa_sigaction;
}

/* The jump leaves no frame of ours in the backtrace that the handler prints. A
 * handler of one parameter ignores the other two. */
static void on_signal(int number, siginfo_t *info, void *context) {
  void (*handler)(int, siginfo_t *, void *) = prepare(number, info, context);
  if (handler)
    handler(number, info, context);
}

void cl_watch_signals(void) {
  sigset_t mask;
  lock(&mask);
  CL_STORE(watching, true);
  for (int number = 1; number < NSIG; number++)
    if (is_watched(number))
      arm(number);
  unlock(&mask);
}

/* For the only thread of a new child. */
void cl_unwatch_signals(void) {
  CL_STORE(watching, false);
  for (int number = 1; number < NSIG; number++)
    if (is_watched(number))
      disarm(number);
}

/* Between these two, the program's own action is in place to be read or set. */
static bool step_aside(int number, sigset_t *mask) {
  if (!CL_LOAD(watching) || !is_watched(number) || !cl_is_own_process())
    return false;
  int saved = errno;
  lock(mask);
  disarm(number);
  errno = saved;
  return true;
}

static void step_back(int number, const sigset_t *mask) {
  int saved = errno;
  arm(number);
  unlock(mask);
  errno = saved;
}

/* The next definitions are looked up at load, since dlsym is unsafe in a handler. */
#define STAND_IN(result_type, name, parameters, arguments)                                         \
  static result_type(*next_##name) parameters;                                                     \
  __attribute__((constructor)) static void find_##name(void) {                                     \
    next_##name = dlsym(RTLD_NEXT, #name);                                                         \
  }                                                                                                \
  CL_EXPORT result_type name parameters {                                                          \
    if (!next_##name)                                                                              \
      find_##name();                                                                               \
    sigset_t mask;                                                                                 \
    bool aside = step_aside(number, &mask);                                                        \
    result_type result = next_##name arguments;                                                    \
    if (aside)                                                                                     \
      step_back(number, &mask);                                                                    \
    return result;                                                                                 \
  }

STAND_IN(int, sigaction, (int number, const struct sigaction *action, struct sigaction *old),
         (number, action, old))
STAND_IN(sighandler_t, signal, (int number, sighandler_t handler), (number, handler))
/* What signal means in a strictly conforming program. */
STAND_IN(sighandler_t, __sysv_signal, (int number, sighandler_t handler), (number, handler))
