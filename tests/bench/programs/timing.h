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
  void (*between)(void);                /* rounds, and not timed; or null */
} Case;

/* Too long a sequence for a processor to learn. */
static inline unsigned draw(void) {
  static _Thread_local unsigned long state = 1;
  state = state * 6364136223846793005 + 1442695040888963407;
  return (unsigned)(state >> 33);
}

/* Returns the next of eight sites: in turn, as in a program's loop, or else by some bits. */
static int sites_at_random;
static inline unsigned next_site(unsigned bits) {
  static _Thread_local unsigned turn;
  return (sites_at_random ? bits : turn++) % 8;
}

/* Makes a call from one of eight sites. The empty statement keeps them apart. */
#define AT_SITE(n, call)                                                                           \
  case n:                                                                                          \
    call;                                                                                          \
    __asm__ volatile("" : : "i"(n));                                                               \
    break
#define AT_ANY_SITE(choice, call)                                                                  \
  switch (choice) {                                                                                \
    AT_SITE(0, call);                                                                              \
    AT_SITE(1, call);                                                                              \
    AT_SITE(2, call);                                                                              \
    AT_SITE(3, call);                                                                              \
    AT_SITE(4, call);                                                                              \
    AT_SITE(5, call);                                                                              \
    AT_SITE(6, call);                                                                              \
    AT_SITE(7, call);                                                                              \
  }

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

/* Leaves out what the profiler's threads do between the rounds. */
static double time_per_separate_call(const Case *c, double duration) {
  double end = seconds() + duration, inside = 0, rounds = 0;
  for (; seconds() < end; rounds++) {
    c->between();
    double start = seconds();
    c->rounds(1);
    inside += seconds() - start;
  }
  return 1e9 * inside / (rounds * c->calls);
}

/* Each turn is a number of seconds from the pipe "turns", and is answered with
 * nanoseconds per call in the pipe "times". A turn of 0 is the end. */
static int take_turns(const Case *c) {
  FILE *turns = fopen("turns", "r"), *times = fopen("times", "w");
  if (!turns || !times)
    return 1;
  for (double duration; fscanf(turns, "%lf", &duration) == 1 && duration > 0;) {
    fprintf(times, "%f\n", (c->between ? time_per_separate_call : time_per_call)(c, duration));
    fflush(times);
  }
  return 0;
}

/* The arguments are a case's name, and perhaps "random" for its sites. */
static int measure(const Case *cases, int argc, char **argv) {
  for (const Case *c = cases; argc > 1 && c->name; c++)
    if (strcmp(c->name, argv[1]) == 0) {
      sites_at_random = argc > 2;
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
