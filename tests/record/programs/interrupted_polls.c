/* Polls, and with an argument also receives, while a timer's handler makes calls of its own. */
#include <mpi.h>
#include <signal.h>
#include <stddef.h>
#include <sys/time.h>

static volatile sig_atomic_t handled;

__attribute__((noinline)) static void poll(int times) {
  for (int flag; times--;)
    MPI_Test(&(MPI_Request){MPI_REQUEST_NULL}, &flag, MPI_STATUS_IGNORE);
}

static void handle(int signal) {
  poll((handled++ + signal) % 3);
  MPI_Send(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
}

int main(int argc, char **argv) {
  sigset_t alarms;
  sigemptyset(&alarms);
  sigaddset(&alarms, SIGALRM);
  sigprocmask(SIG_BLOCK, &alarms, NULL); /* in the library's threads */
  MPI_Init(&argc, &argv);
  sigprocmask(SIG_UNBLOCK, &alarms, NULL);
  signal(SIGALRM, handle);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 50}, {0, 50}}, NULL);
  while (handled < 20000) {
    poll(argc > 1 ? 2 : 50);
    if (argc > 1)
      MPI_Recv(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  sigprocmask(SIG_BLOCK, &alarms, NULL);
  return MPI_Finalize();
}
