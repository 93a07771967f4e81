/* With a number, makes that many calls. With "watch TURN TURNS COMMAND", runs that and
 * prints what it took from start to exit, since a profiler may work in either. */
#define _GNU_SOURCE
#include <mpi.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec + 1e-9 * now.tv_nsec;
}

/* Gives a rank the nth of the CPUs that it may use. */
static void bind_to_core(void) {
  const char *rank = getenv("OMPI_COMM_WORLD_RANK");
  cpu_set_t allowed, own;
  sched_getaffinity(0, sizeof allowed, &allowed);
  CPU_ZERO(&own);
  for (int cpu = 0, n = rank ? atoi(rank) % CPU_COUNT(&allowed) : -1; n >= 0; cpu++)
    if (CPU_ISSET(cpu, &allowed) && n-- == 0)
      CPU_SET(cpu, &own);
  sched_setaffinity(0, sizeof own, &own);
}

/* Lets a child run in one of several turns until it ends. The turns go by the clock,
 * so the ranks of a job stop and go on together. */
static void take_turns(pid_t child, int own, int turns) {
  const long per_second = 40;
  for (siginfo_t ended = {0}; !ended.si_pid;) {
    long next = (long)(seconds() * per_second) + 1;
    struct timespec due = {next / per_second, next % per_second * (1000000000 / per_second)};
    kill(child, (next - 1) % turns == own ? SIGCONT : SIGSTOP);
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
    if (waitid(P_PID, (id_t)child, &ended, WEXITED | WNOHANG | WNOWAIT) < 0)
      return;
  }
}

static int watch(int own, int turns, char **command) {
  if (turns > 1)
    bind_to_core();
  double began = seconds();
  pid_t child = fork();
  if (child == 0) {
    execvp(command[0], command);
    _exit(127);
  }
  if (child > 0 && turns > 1)
    take_turns(child, own, turns);
  int status;
  struct rusage used;
  if (child < 0 || wait4(child, &status, 0, &used) < 0 || status != 0)
    return 1;
  double cpu = used.ru_utime.tv_sec + used.ru_stime.tv_sec +
               1e-6 * (used.ru_utime.tv_usec + used.ru_stime.tv_usec);
  printf("watched: %f %f %ld\n", seconds() - began, cpu, used.ru_maxrss);
  return 0;
}

int main(int argc, char **argv) {
  if (argc > 4 && strcmp(argv[1], "watch") == 0)
    return watch(atoi(argv[2]), atoi(argv[3]), argv + 4);
  double out = 0, in;
  MPI_Init(&argc, &argv);
  for (long calls = atol(argv[1]); calls > 0; calls -= 4) {
    MPI_Request requests[2];
    MPI_Irecv(&in, 1, MPI_DOUBLE, 0, 0, MPI_COMM_SELF, &requests[0]);
    MPI_Isend(&out, 1, MPI_DOUBLE, 0, 0, MPI_COMM_SELF, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Allreduce(&out, &in, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  }
  MPI_Finalize();
  return 0;
}
