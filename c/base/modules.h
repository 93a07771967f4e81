/* Finding code among the process's loaded modules. */
#ifndef CL_MODULES_H
#define CL_MODULES_H

#include <stdbool.h>
#include <stdint.h>

/* Only a copy of the profiler exports this symbol. */
#define CL_MARK "commlens_hook_region_begin"

typedef struct {
  const char *path; /* null if there is no such module; empty for the program */
  bool is_self;     /* it holds this copy of the profiler */
} cl_module;

#pragma GCC visibility push(hidden)
cl_module cl_module_of(uintptr_t address);
#pragma GCC visibility pop

#endif
