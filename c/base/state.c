#include "base/state.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "base/modules.h"
#include "base/shared.h"

static cl_state state = CL_DORMANT;
static pid_t owner;

bool cl_advance(cl_state from, cl_state to) {
  if (from == CL_DORMANT && CL_LOAD(state) == CL_DORMANT)
    owner = getpid();
  return __atomic_compare_exchange_n(&state, &from, to, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
}

bool cl_is_starting(void) { return CL_LOAD(state) == CL_STARTING; }
bool cl_is_off(void) { return CL_LOAD(state) == CL_OFF; }
bool cl_turn_off(void) { return __atomic_exchange_n(&state, CL_OFF, __ATOMIC_SEQ_CST) != CL_OFF; }
bool cl_is_own_process(void) { return getpid() == owner; }
bool cl_is_running(void) { return CL_LOAD(state) == CL_RUNNING && cl_is_own_process(); }

static bool is_disabled(void) {
  static const char *const spellings[] = {"1", "on", "yes", "y", "true", "t"};
  const char *text = getenv("COMMLENS_DISABLE");
  char word[8], rest;
  if (!text || sscanf(text, "%7s %c", word, &rest) != 1)
    return false;
  for (size_t i = 0; i < CL_LENGTH(spellings); i++)
    if (strcasecmp(word, spellings[i]) == 0)
      return true;
  return false;
}

/* Of several copies of the profiler, the last in the search order records: the
 * others pass their calls on to it. */
bool cl_stands_aside(void) { return is_disabled() || dlsym(RTLD_NEXT, CL_MARK); }
