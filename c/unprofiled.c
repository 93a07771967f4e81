#include "unprofiled.h"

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

#include "message.h"
#include "modules.h"
#include "worker.h"

static bool explained;

/* `commlens run` knows its launches by their prefix, and removes the file; see
 * profiler/internal/launch/causes.go. */
static void tell_the_tool(const char *cause) {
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
  explained = true;
  cl_warn_once("%s", cause);
  tell_the_tool(cause);
}

/* Explains a process that had an MPI, and in which the profiler never started. */
__attribute__((destructor)) static void on_unload(void) {
  if (explained || cl_is_off() || cl_is_own_process())
    return;
  int (*ask)(int *) = cl_redirected_definition("MPI_Initialized"), initialised = 0;
  if (!ask || ask(&initialised) != 0)
    return;
  if (initialised) {
    cl_warn_unprofiled("%s initialised MPI past the profiler, as by calling PMPI_Init through "
                       "dlsym on the MPI's own handle, so nothing was recorded",
                       program_invocation_short_name);
    return;
  }
  char cause[512];
  snprintf(cause, sizeof cause, "%s ended without initialising MPI", program_invocation_short_name);
  tell_the_tool(cause);
}
