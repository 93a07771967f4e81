#include "record/regions.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <string.h>

#include "base/state.h"
#include "record/attach.h"
#include "record/ring.h"

#define LONGEST_NAME 255

typedef void hook(const char *);
static bool aside;
static hook *next_begin, *next_end;

static void find_role(void) {
  int saved = errno;
  aside = cl_stands_aside();
  next_begin = dlsym(RTLD_NEXT, "commlens_hook_region_begin");
  next_end = dlsym(RTLD_NEXT, "commlens_hook_region_end");
  dlerror();
  errno = saved;
}

static void annotate(uint8_t op, hook *const *next, const char *name) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, find_role);
  if (!aside)
    cl_annotate(cl_attached_self(), op, name, name ? strnlen(name, LONGEST_NAME) : 0);
  else if (*next)
    (*next)(name);
}

void commlens_hook_region_begin(const char *name) {
  annotate(CL_OP_REGION_BEGIN, &next_begin, name);
}

void commlens_hook_region_end(const char *name) { annotate(CL_OP_REGION_END, &next_end, name); }
