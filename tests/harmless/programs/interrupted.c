/* Makes dense calls on one CPU, while a timer's handler makes calls of its own. Some
 * of those come while the thread waits for the profiler's. */
#define _GNU_SOURCE
#include <mpi.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>

static void call(int signal) { MPI_Comm_rank(MPI_COMM_WORLD, &signal); }

int main(void) {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  sched_setaffinity(0, sizeof one, &one);
  sigset_t alarms;
  sigemptyset(&alarms);
  sigaddset(&alarms, SIGALRM);
  sigprocmask(SIG_BLOCK, &alarms, NULL); /* in the library's threads */
  MPI_Init(NULL, NULL);
  sigprocmask(SIG_UNBLOCK, &alarms, NULL);
  signal(SIGALRM, call);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
  long sum = 0;
  for (int i = 0, size; i < 5000000; i++, sum += size)
    MPI_Comm_size(MPI_COMM_WORLD, &size);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 0}}, NULL);
  MPI_Finalize();
  printf("%ld\n", sum);
  return 0;
}
