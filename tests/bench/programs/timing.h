/* Times a loop, and prints the nanoseconds that one call took. */
#ifndef TIMING_H
#define TIMING_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

typedef struct {
  const char *name;
  int calls; /* in one round */
  void (*rounds)(int count);
} Case;

static double seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec + 1e-9 * now.tv_nsec;
}

/* One unbroken stretch, so that a profiler's other threads are paid for too. */
static double time_per_call(const Case *c, double duration) {
  enum { BATCH = 2000 };
  double start = seconds(), elapsed;
  long batches = 0;
  do {
    c->rounds(BATCH);
    batches++;
  } while ((elapsed = seconds() - start) < duration);
  return 1e9 * elapsed / ((double)batches * BATCH * c->calls);
}

/* A shared machine is seldom quiet for long. A stretch of 10 ms still holds many
 * of a profiler's batches. */
static double best_time_per_call(const Case *c, double duration) {
  const double stretch = 0.01;
  double best = time_per_call(c, stretch);
  for (double spent = stretch; spent < duration; spent += stretch) {
    double ns = time_per_call(c, stretch);
    best = ns < best ? ns : best;
  }
  return best;
}

/* The arguments are a case's name and the seconds to spend on it. */
static int measure(const Case *cases, int argc, char **argv) {
  for (const Case *c = cases; argc == 3 && c->name; c++)
    if (strcmp(c->name, argv[1]) == 0) {
      time_per_call(c, atof(argv[2]) / 4); /* warms up */
      printf("ns_per_call %f\n", best_time_per_call(c, atof(argv[2])));
      return 0;
    }
  fprintf(stderr, "usage: %s CASE SECONDS\n", argv[0]);
  return 2;
}

#endif
