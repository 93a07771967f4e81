/* A timer's handler jumps out of a loop of polls, and a barrier follows from a deeper frame. */
#include <mpi.h>
#include <setjmp.h>
#include <signal.h>
#include <stddef.h>
#include <sys/time.h>

static sigjmp_buf timeout;

static void jump(int signal) { siglongjmp(timeout, signal); }

__attribute__((noinline)) static void barrier(void) {
  volatile char room[4096];
  room[0] = 0;
  MPI_Barrier(MPI_COMM_SELF);
  room[1] = room[0];
}

int main(void) {
  sigset_t alarms;
  sigemptyset(&alarms);
  sigaddset(&alarms, SIGALRM);
  sigprocmask(SIG_BLOCK, &alarms, NULL); /* in the library's threads */
  MPI_Init(NULL, NULL);
  sigprocmask(SIG_UNBLOCK, &alarms, NULL);
  signal(SIGALRM, jump);
  for (volatile int round = 0; round < 1000; round++) {
    if (!sigsetjmp(timeout, 1)) {
      setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 100}}, NULL);
      for (int flag;;)
        MPI_Test(&(MPI_Request){MPI_REQUEST_NULL}, &flag, MPI_STATUS_IGNORE);
    }
    barrier();
  }
  return MPI_Finalize();
}
