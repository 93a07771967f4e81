/* Which modules are the runtime's and which the application's, and which go
 * when one is closed. */
#ifndef CL_OWNERS_H
#define CL_OWNERS_H

#include <stdint.h>

/* Whose code a module is. */
typedef enum {
  CL_RUNTIME,     /* the MPI or OpenSHMEM, what it needs, and whatever is loaded later */
  CL_APPLICATION, /* the rest of what was loaded at first */
  CL_LANGUAGE,    /* the C and C++ libraries, which allocate for their callers */
  CL_LOADER
} cl_owner;

#pragma GCC visibility push(hidden)
void cl_learn_owners(void);
cl_owner cl_owner_of(uintptr_t address);
/* Calls dlclose, and reports each module that went with it. */
int cl_close_and_report(int (*close)(void *), void *library,
                        void (*report)(const char *name, uintptr_t start, uintptr_t end));
#pragma GCC visibility pop

#endif
