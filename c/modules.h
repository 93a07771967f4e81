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

/* Returns the definition that a call would reach without this profiler: the
 * next in the global order, or else the one in library, which may be null. */
void *cl_next_definition(void *library, const char *name);

/* weak.c: clears each weak reference to the stub of a function that does not exist. */
void cl_clear_weak_references(bool (*exists)(const char *name));

/* stubs.h: where every entry points at first. The stubs follow it. */
void cl_bind_stub(void);
extern const char cl_stubs_end[];
#pragma GCC visibility pop

#endif
