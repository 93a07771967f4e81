#include "bind/providers.h"

#include <stdlib.h>
#include <string.h>

#include "base/dynamic.h"
#include "base/modules.h"
#include "base/shared.h"
#include "base/tables.h"

static bool begins(const char *name, const char *prefix) {
  return strncmp(name, prefix, strlen(prefix)) == 0;
}

static int compare_names(const void *name, const void *element) {
  return strcmp(name, *(const char *const *)element);
}

/* Each of the three kinds of name is sorted. */
int cl_symbol_named(const char *name) {
  unsigned first = CL_MPI_SYMBOLS, end = CL_C_SYMBOLS;
  if (begins(name, "MPI"))
    first = 0, end = CL_MPI_SYMBOLS;
  else if (begins(name, "mpi") || begins(name, "pmpi"))
    first = CL_C_SYMBOLS, end = CL_SYMBOLS;
  else if (!begins(name, "sh") && !begins(name, "start_pes") && !begins(name, "_my_pe") &&
           !begins(name, "_num_pes"))
    return -1;
  const char *const *found =
      bsearch(name, cl_symbol_names + first, end - first, sizeof *found, compare_names);
  return found ? (int)(found - cl_symbol_names) : -1;
}

bool cl_provides(const cl_dynamic *d) {
  for (const ElfW(Sym) *s = d->symbols, *end = cl_symbols_end(d); s < end; s++)
    if (s->st_shndx != SHN_UNDEF && cl_symbol_named(d->names + s->st_name) >= 0)
      return true;
  return false;
}

static bool holds_text(const struct dl_phdr_info *module, const char *text) {
  for (const ElfW(Phdr) *s = module->dlpi_phdr; s < module->dlpi_phdr + module->dlpi_phnum; s++)
    if (s->p_type == PT_LOAD && (s->p_flags & (PF_R | PF_W)) == PF_R &&
        memmem((void *)(module->dlpi_addr + s->p_vaddr), s->p_filesz, text, strlen(text)))
      return true;
  return false;
}

cl_provider cl_provider_of(const struct dl_phdr_info *module) {
  static const char *const signs[] = {"PMPI_", "pmpi", "ompi_", "MPIR_", "pshmem_"};
  cl_dynamic d = cl_dynamic_of(module);
  if (cl_definition(&d, CL_MARK, NULL))
    return CL_PROFILER;
  if (cl_definition(&d, "shmem_barrier_all", NULL)) /* its profiling interface is optional */
    return CL_IMPLEMENTATION;
  cl_provider role = CL_STAND_IN;
  for (const ElfW(Sym) *s = d.symbols, *end = cl_symbols_end(&d); s < end; s++) {
    const char *name = d.names + s->st_name;
    for (size_t i = 0; i < CL_LENGTH(signs); i++) {
      if (!begins(name, signs[i]))
        continue;
      if (s->st_shndx != SHN_UNDEF)
        return CL_IMPLEMENTATION;
      role = CL_TOOL;
    }
    if (strcmp(name, "dlsym") == 0 && holds_text(module, "PMPI_"))
      role = CL_TOOL;
  }
  return role;
}

/* Returns 1 for a stand-in that holds the address, and -1 for another module that does. */
static int judge(struct dl_phdr_info *module, size_t size, void *address) {
  (void)size;
  if (!cl_protection_of(module, address))
    return 0;
  return cl_provider_of(module) == CL_STAND_IN ? 1 : -1;
}

bool cl_lies_in_stand_in(void *address) { return dl_iterate_phdr(judge, address) > 0; }
