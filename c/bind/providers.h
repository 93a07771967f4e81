/* Which of the profiler's names a module defines, and in what role. */
#ifndef CL_PROVIDERS_H
#define CL_PROVIDERS_H

#include "base/dynamic.h"

typedef enum {
  CL_STAND_IN,       /* it knows no profiling interface, like MUMPS's libmpiseq */
  CL_TOOL,           /* it calls that interface */
  CL_IMPLEMENTATION, /* an MPI, its Fortran binding, or an OpenSHMEM */
  CL_PROFILER        /* a copy of this one */
} cl_provider;

#pragma GCC visibility push(hidden)
/* Returns the number of the stub with this name, or -1. Twins have none. */
int cl_symbol_named(const char *name);

/* Reports whether a module defines the name of any stub. */
bool cl_provides(const cl_dynamic *dynamic);

/* Returns the role of a module that does. */
cl_provider cl_provider_of(const struct dl_phdr_info *module);

bool cl_lies_in_stand_in(void *address);
#pragma GCC visibility pop

#endif
