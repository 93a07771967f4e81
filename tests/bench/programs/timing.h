/* Times a loop in turns that the benchmark hands out, so that the launches which
 * it compares meet the same moods of the machine. */
#ifndef TIMING_H
#define TIMING_H

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

typedef struct {
  const char *name;
  int calls; /* in one round */
  void (*rounds)(int count);
  void (*before)(void), (*after)(void); /* or null */
} Case;

static double seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec + 1e-9 * now.tv_nsec;
}

/* One unbroken stretch, so that a profiler's other threads are paid for too. */
static double time_per_call(const Case *c, double duration) {
  const int batch = 1 + 2000 / c->calls;
  double start = seconds(), rounds = 0;
  do {
    c->rounds(batch);
    rounds += batch;
  } while (seconds() - start < duration);
  sched_yield(); /* lets those threads catch up */
  return 1e9 * (seconds() - start) / (rounds * c->calls);
}

/* Each turn is a number of seconds from the pipe "turns", and is answered with
 * nanoseconds per call in the pipe "times". A turn of 0 is the end. */
static int take_turns(const Case *c) {
  FILE *turns = fopen("turns", "r"), *times = fopen("times", "w");
  if (!turns || !times)
    return 1;
  for (double duration; fscanf(turns, "%lf", &duration) == 1 && duration > 0;) {
    fprintf(times, "%f\n", time_per_call(c, duration));
    fflush(times);
  }
  return 0;
}

/* The argument is a case's name. */
static int measure(const Case *cases, int argc, char **argv) {
  for (const Case *c = cases; argc > 1 && c->name; c++)
    if (strcmp(c->name, argv[1]) == 0) {
      if (c->before)
        c->before();
      int status = take_turns(c);
      if (c->after)
        c->after();
      return status;
    }
  fprintf(stderr, "usage: %s CASE\n", argv[0]);
  return 2;
}

#endif
