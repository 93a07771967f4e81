/* Taking over functions of a process that is already running. Exporting malloc
 * would reach every process that inherits LD_PRELOAD, and would lose to an
 * allocator that is loaded first. */
#ifndef CL_INTERPOSE_H
#define CL_INTERPOSE_H

#include <link.h>
#include <stdbool.h>

#include "shared.h"

typedef struct {
  const char *name;
  void *hook;
  void **real; /* receives the definition that the process has been using */
} cl_hook;

/* What a module's dynamic section holds. */
typedef struct {
  const ElfW(Dyn) * entries; /* null if it has none */
  ElfW(Sym) * symbols;
  const char *names, *soname;
  const uint32_t *gnu_hash, *hash;
  const ElfW(Rela) * relocations[2];
  size_t relocation_bytes[2];
} cl_dynamic;

/* Whose code a module is. */
typedef enum {
  CL_RUNTIME,     /* the MPI or OpenSHMEM, what it needs, and whatever is loaded later */
  CL_APPLICATION, /* the rest of what was loaded at first */
  CL_LANGUAGE,    /* the C and C++ libraries, which allocate for their callers */
  CL_LOADER
} cl_owner;

#pragma GCC visibility push(hidden)
/* interpose.c */
cl_dynamic cl_dynamic_of(const struct dl_phdr_info *module);
/* Returns a module's next definition of a function after one, which may be null. */
ElfW(Sym) * cl_definition(const cl_dynamic *dynamic, const char *name, const ElfW(Sym) * after);
ElfW(Sym) * cl_symbols_end(const cl_dynamic *dynamic);
/* Sends all calls of the functions to their hooks, from modules that are loaded
 * later too. Returns false if the system kept some from being changed. */
bool cl_interpose(const cl_hook *hooks, size_t count);

/* owners.c */
void cl_learn_owners(void);
cl_owner cl_owner_of(uintptr_t address);
/* Calls dlclose, and reports each module that went with it. */
int cl_close_and_report(int (*close)(void *), void *library,
                        void (*report)(const char *name, uintptr_t start, uintptr_t end));

/* Returns how the loader has protected a word of a module, or 0 if it is not in it. */
int cl_protection_of(const struct dl_phdr_info *module, const uintptr_t *word);
/* Leaves the word's page protected as it was. Returns false if it cannot be written. */
bool cl_change_word(uintptr_t *word, int protection, uintptr_t value);
#pragma GCC visibility pop

#endif
