/* Finding the real definition behind a stub. */
#ifndef CL_LOOKUP_H
#define CL_LOOKUP_H

#pragma GCC visibility push(hidden)
/* Returns a handle of the first module that gives name a definition other than
 * a profiler's stub, even one that was loaded with RTLD_LOCAL; or null. */
void *cl_library_with(const char *name);

/* Returns the definition that a stub stands for: the one whose symbol was redirected
 * to it, or the next in the global order, or the one in library, which may be null. */
void *cl_next_definition(void *library, const char *name);
#pragma GCC visibility pop

#endif
