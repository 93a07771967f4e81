#include "base/message.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/shared.h"
#include "base/state.h"

#define LONGEST_LINE 768

static size_t compose(char *line, const char *prefix, const char *format, va_list arguments) {
  size_t length = strlen(strcpy(line, prefix));
  vsnprintf(line + length, LONGEST_LINE - length - 1, format, arguments);
  return strlen(strcat(line, "\n"));
}

static void print(const char *format, va_list arguments) {
  int saved = errno;
  char line[LONGEST_LINE];
  size_t length = compose(line, "commlens: ", format, arguments);
  sigset_t broken, before, pending;
  sigemptyset(&broken);
  sigaddset(&broken, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &broken, &before);
  sigpending(&pending);
  if (write(STDERR_FILENO, line, length) < 0 && errno == EPIPE && !sigismember(&pending, SIGPIPE))
    sigtimedwait(&broken, NULL, &(struct timespec){0, 0});
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  errno = saved;
}

void cl_warn(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  print(format, arguments);
  va_end(arguments);
}

void cl_warn_once(const char *format, ...) {
  static const char *const ranks[] = {"OMPI_COMM_WORLD_RANK", "PMIX_RANK",      "PMI_RANK",
                                      "PALS_RANKID",          "FLUX_TASK_RANK", "SLURM_PROCID"};
  const char *rank = NULL;
  for (size_t i = 0; i < CL_LENGTH(ranks) && !rank; i++)
    rank = getenv(ranks[i]);
  if (rank && strcmp(rank, "0") != 0)
    return;
  va_list arguments;
  va_start(arguments, format);
  print(format, arguments);
  va_end(arguments);
}

void cl_note(const char *format, ...) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  if (cl_is_off())
    return;
  char line[LONGEST_LINE];
  va_list arguments;
  va_start(arguments, format);
  size_t length = compose(line, "", format, arguments);
  va_end(arguments);
  pthread_mutex_lock(&lock);
  size_t used = cl_shared.notes_length;
  if (used + length < CL_NOTE_BYTES && !strstr(cl_shared.notes, line)) {
    memcpy(cl_shared.notes + used, line, length);
    CL_STORE(cl_shared.notes_length, used + length);
  }
  pthread_mutex_unlock(&lock);
}
