#include "base/unprofiled.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/message.h"

bool cl_has_explained;

/* `commlens run` knows its launches by their prefix, and removes the file; see
 * profiler/internal/launch/causes.go. */
void cl_tell_the_tool(const char *cause) {
  const char *folder = getenv("COMMLENS_DIR"), *launch = getenv("COMMLENS_LAUNCH");
  struct rlimit size; /* a write beyond it would raise a signal */
  if (!folder || !launch || strncmp(launch, "commlens-run-", strlen("commlens-run-")) != 0 ||
      getrlimit(RLIMIT_FSIZE, &size) != 0 || size.rlim_cur != RLIM_INFINITY)
    return;
  int saved = errno;
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/.%s", folder, launch);
  mkdir(folder, 0777);
  int file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600);
  if (file >= 0) {
    dprintf(file, "%s\n", cause);
    close(file);
  }
  errno = saved;
}

void cl_warn_unprofiled(const char *format, ...) {
  char cause[512];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(cause, sizeof cause, format, arguments);
  va_end(arguments);
  cl_has_explained = true;
  cl_warn_once("%s", cause);
  cl_tell_the_tool(cause);
}
