/* The loader's local scopes. Asking the loader takes a handle, and opening one
 * while a library is being loaded would run constructors out of order. */
#ifndef CL_SCOPE_H
#define CL_SCOPE_H

#include "base/dynamic.h"

typedef struct cl_loaded {
  struct dl_phdr_info info;
  cl_dynamic dynamic;
  struct cl_loaded *root;          /* the module whose dlopen brought it in */
  struct cl_loaded *next_in_scope; /* as cl_scope_of last left it */
} cl_loaded;

/* The modules in the order of their loading. */
typedef struct {
  cl_loaded *first, *end;
} cl_loaded_list;

#pragma GCC visibility push(hidden)
/* Lists up to count modules. The caller frees first, which is null without memory. */
cl_loaded_list cl_list_loaded(size_t count);

/* Links the modules in which the loader seeks a module's symbols, beside the global ones. */
const cl_loaded *cl_scope_of(cl_loaded_list all, const cl_loaded *module);

/* Returns the first definition of a name in a scope, or null. */
void *cl_find_in_scope(const cl_loaded *scope, const char *name);
#pragma GCC visibility pop

#endif
