/* Annotations for the commlens profiler, for C and C++.
 *
 * A program that uses them needs no library at link time or at run time:
 * without the profiler, each call tests one pointer and returns. */
#ifndef COMMLENS_H
#define COMMLENS_H

#include <dlfcn.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Internal. The profiler defines the hooks; programs call the functions below. */
typedef void (*commlens_hook)(const char *);
void commlens_hook_region_begin(const char *name) __attribute__((weak, visibility("default")));
void commlens_hook_region_end(const char *name) __attribute__((weak, visibility("default")));
void commlens_hook_memory_start(const char *type) __attribute__((weak, visibility("default")));
void commlens_hook_memory_stop(const char *type) __attribute__((weak, visibility("default")));
#pragma weak dlsym

static __inline__ void commlens_hook_absent(const char *name) { (void)name; }

/* A position-dependent executable fixes weak symbols when it is linked, so a
 * preloaded hook is looked up by name, once. */
static __inline__ commlens_hook commlens_find_hook(commlens_hook *found, commlens_hook linked,
                                                   const char *symbol) {
  commlens_hook hook = __atomic_load_n(found, __ATOMIC_RELAXED);
  if (!hook) {
    void *(*volatile lookup)(void *, const char *) = dlsym;
    void *address = !linked && lookup ? lookup((void *)0, symbol) : (void *)0;
    hook = linked ? linked : commlens_hook_absent;
    if (address)
      __builtin_memcpy(&hook, &address, sizeof hook);
    __atomic_store_n(found, hook, __ATOMIC_RELAXED);
  }
  return hook;
}

/* Opens a region on this thread, inside the one that is open. The name is
 * copied, up to 255 bytes. */
static __inline__ void commlens_region_begin(const char *name) {
  static commlens_hook found;
  commlens_find_hook(&found, commlens_hook_region_begin, "commlens_hook_region_begin")(name);
}

/* Closes this thread's open region of that name, and any left open inside it.
 * The report tells of an end that matches no open region. */
static __inline__ void commlens_region_end(const char *name) {
  static commlens_hook found;
  commlens_find_hook(&found, commlens_hook_region_end, "commlens_hook_region_end")(name);
}

/* For the authors of runtimes, under COMMLENS_MEMORY=runtime. Whatever this
 * thread allocates until the matching stop is one object of that type, which
 * belongs to the object that is open around it. The name is copied, up to 255
 * bytes. */
static __inline__ void commlens_memory_start(const char *type) {
  static commlens_hook found;
  commlens_find_hook(&found, commlens_hook_memory_start, "commlens_hook_memory_start")(type);
}

/* Closes this thread's innermost object. If that has another type, or there is
 * none, the profiler warns. */
static __inline__ void commlens_memory_stop(const char *type) {
  static commlens_hook found;
  commlens_find_hook(&found, commlens_hook_memory_stop, "commlens_hook_memory_stop")(type);
}

#ifdef __cplusplus
}

namespace commlens {

/* A region that lasts as long as this object. The name must last as long. */
class region {
public:
  explicit region(const char *name) : name_(name) { commlens_region_begin(name_); }
  ~region() { commlens_region_end(name_); }

private:
  region(const region &);
  region &operator=(const region &);
  const char *name_;
};

} // namespace commlens
#endif

#endif
