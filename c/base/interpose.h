/* Taking over functions of a process that is already running. Exporting malloc
 * would reach every process that inherits LD_PRELOAD, and would lose to an
 * allocator that is loaded first. */
#ifndef CL_INTERPOSE_H
#define CL_INTERPOSE_H

#include <link.h>
#include <stdbool.h>

typedef struct {
  const char *name;
  void *hook;
  void **real; /* receives the definition that the process has been using */
} cl_hook;

#pragma GCC visibility push(hidden)
/* Sends all calls of the functions to their hooks, from modules that are loaded
 * later too. Returns false if the system kept some from being changed. */
bool cl_interpose(const cl_hook *hooks, size_t count);
#pragma GCC visibility pop

#endif
