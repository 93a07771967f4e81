#include "lifecycle/last_save.h"

#include <errno.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/shared.h"
#include "base/state.h"
#include "worker/worker.h"

static pid_t first_ending; /* the thread that began to end the rank */
static bool first_has_saved;

static void sleep_ms(long ms) {
  int saved = errno;
  struct timespec left = {0, ms * 1000000};
  while (syscall(SYS_nanosleep, &left, &left) < 0 && errno == EINTR)
    continue;
  errno = saved;
}

/* Unprofiled, the rank would be gone by now, so what other threads do during the
 * save must not decide its status. */
void cl_yield_to_ending(void) {
  enum { TENTHS_TO_SAVE = 110, TENTHS_TO_END = 5 };
  pid_t first = CL_LOAD(first_ending);
  if (!first || !cl_is_own_process() || first == syscall(SYS_gettid))
    return;
  for (int tenths = 0; tenths < TENTHS_TO_SAVE && !CL_LOAD(first_has_saved); tenths++)
    sleep_ms(100);
  sleep_ms(100 * TENTHS_TO_END);
}

/* Launchers kill every rank as soon as one has ended. A short pause lets ranks
 * that are ending for the same reason save too. A signal may find this rank in
 * finalize, with nothing left to save, and others still far from it. */
void cl_save_last(int reason, int code) {
  if (!cl_is_running())
    return;
  pid_t none = 0;
  bool first = __atomic_compare_exchange_n(&first_ending, &none, (pid_t)syscall(SYS_gettid), false,
                                           __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
  cl_yield_to_ending();
  bool untimely = cl_save(reason, code) || reason == CL_SAVE_SIGNAL;
  if (untimely && first && cl_shared.world_size > 1)
    sleep_ms(250);
  CL_STORE(first_has_saved, true);
}
