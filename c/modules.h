/* Finding code and symbols among the process's loaded modules. */
#ifndef CL_MODULES_H
#define CL_MODULES_H

#include <stdbool.h>
#include <stdint.h>

/* Only a copy of the profiler exports this symbol. */
#define CL_MARK "commlens_hook_region_begin"

/* A constructor's priority. In the static archive, it runs before the program's. */
#define CL_EARLY 101

typedef struct {
  const char *path; /* null if there is no such module; empty for the program */
  bool is_self;     /* it holds this copy of the profiler */
} cl_module;

#pragma GCC visibility push(hidden)
cl_module cl_module_of(uintptr_t address);

/* Returns a handle of the first module that gives name a definition other than
 * a profiler's stub, even one that was loaded with RTLD_LOCAL; or null. */
void *cl_library_with(const char *name);

/* Returns the definition that a stub stands for: the one whose symbol was redirected
 * to it, or the next in the global order, or the one in library, which may be null. */
void *cl_next_definition(void *library, const char *name);

/* weak.c: clears each weak reference to the stub of a function that does not exist. */
void cl_clear_weak_references(bool (*exists)(const char *name));

/* loading.c: returns what the library's symbol of this name stood for before it
 * was redirected to a stub, or null. */
void *cl_redirected_definition(const char *name);
/* Reports whether a symbol's calls are for someone else's function of that name. */
bool cl_is_left_to_others(unsigned symbol);
/* Notes a call that has passed a second tool by, and so the stub too. Returns its target. */
void *cl_detected(unsigned symbol, uintptr_t caller);

/* stubs.h: where every entry points at first. */
void cl_bind_stub(void);
/* The symbols' stubs in their order, and then the twins'. */
extern const char cl_stubs[], cl_stubs_end[];
/* For each symbol, a stub that always goes through cl_detected. */
extern const char cl_detectors[];
#define CL_STUB_BYTES 16
#pragma GCC visibility pop

static inline bool cl_is_stub(uintptr_t address) {
  return address >= (uintptr_t)cl_stubs && address < (uintptr_t)cl_stubs_end;
}

#endif
