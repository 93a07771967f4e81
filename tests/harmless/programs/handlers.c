/* Uses signals in the way that the argument names, and prints what it sees. */
#define _GNU_SOURCE
#include <errno.h>
#include <mpi.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *use;
static volatile sig_atomic_t caught, on_profiler_thread;
static struct sigaction previous;
static sigjmp_buf recovery;
static int *volatile nowhere = (int *)16;

static int is(const char *name) { return strcmp(use, name) == 0; }

static void tell(int number, siginfo_t *info, void *context) {
  sigset_t mask;
  int error = errno;
  sigprocmask(SIG_BLOCK, NULL, &mask);
  printf("signal %d code %d errno %d context %d blocked %d %d\n", number, info->si_code, error,
         context != NULL, sigismember(&mask, number), sigismember(&mask, SIGUSR2));
  caught++;
}

static void chain(int number, siginfo_t *info, void *context) {
  puts("chaining");
  previous.sa_sigaction(number, info, context);
}

static void recover(int number, siginfo_t *info, void *context) {
  (void)context;
  printf("signal %d at %p\n", number, info->si_addr);
  siglongjmp(recovery, 1);
}

static void count(int number) {
  char name[16];
  (void)number;
  pthread_getname_np(pthread_self(), name, sizeof name);
  on_profiler_thread |= strcmp(name, "commlens") == 0;
  caught++;
}

static void leave(int number) { _exit(number + 30); }

static void handle(int number, void (*handler)(int, siginfo_t *, void *), int flags) {
  struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags};
  sigaddset(&action.sa_mask, SIGUSR2);
  sigaction(number, &action, &previous);
}

static void send(int number) {
  errno = EDOM;
  raise(number);
  printf("errno %d\n", errno);
}

/* Keeps the profiler's threads busy. */
static void call_often(void) {
  for (int i = 0; i < 20000; i++)
    MPI_Send(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
}

static void use_signals(const sigset_t *waited) {
  if (is("before") || is("ignored") || is("reset-before")) {
    send(SIGTERM);
    send(SIGTERM);
  } else if (is("after") || is("reset-after")) {
    handle(SIGTERM, tell, is("after") ? SA_NODEFER : SA_RESETHAND);
    send(SIGTERM);
    send(SIGTERM);
  } else if (is("chain")) {
    handle(SIGTERM, chain, 0);
    send(SIGTERM);
  } else if (is("restore")) {
    signal(SIGTERM, signal(SIGTERM, SIG_IGN));
    send(SIGTERM);
  } else if (is("exit")) {
    signal(SIGTERM, leave);
    send(SIGTERM);
  } else if (is("recover")) {
    handle(SIGSEGV, recover, 0);
    for (volatile int i = 0; i < 3; i++)
      if (!sigsetjmp(recovery, 1))
        *nowhere = 1;
  } else if (is("sigwait")) {
    for (int number = 1; number < 32; number++) {
      if (!sigismember(waited, number))
        continue;
      int got = 0;
      if (number != SIGCHLD)
        kill(getpid(), number);
      else if (fork() == 0)
        _exit(0);
      call_often();
      sigwait(waited, &got);
      printf("waited for %d\n", got);
    }
  } else if (is("timers")) {
    signal(SIGPROF, count);
    signal(SIGURG, count);
    signal(SIGCHLD, count);
    if (fork() == 0)
      _exit(0);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
    while (caught < 50) {
      call_often();
      kill(getpid(), SIGURG);
    }
    printf("on a thread of the profiler: %d\n", on_profiler_thread);
  }
}

int main(int argc, char **argv) {
  use = argv[argc - 1];
  setvbuf(stdout, NULL, _IONBF, 0);
  setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
  if (is("before") || is("chain") || is("reset-before"))
    handle(SIGTERM, tell, is("reset-before") ? SA_RESETHAND : 0);
  if (is("ignored"))
    signal(SIGTERM, SIG_IGN);

  /* The MPI's own threads inherit this mask. Those of Go would unblock it. */
  sigset_t waited;
  sigemptyset(&waited);
  static const int numbers[] = {SIGHUP, SIGINT, SIGUSR1, SIGPIPE, SIGTERM, SIGCHLD, SIGPROF};
  for (size_t i = 0; is("sigwait") && i < sizeof numbers / sizeof *numbers; i++)
    sigaddset(&waited, numbers[i]);
  pthread_sigmask(SIG_BLOCK, &waited, NULL);
  MPI_Init(NULL, NULL);
  for (int i = 0; i < 5; i++)
    MPI_Barrier(MPI_COMM_WORLD);
  puts("started");
  use_signals(&waited);
  MPI_Finalize();
  puts("finalized");
  return 0;
}
