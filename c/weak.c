/* A module can ask whether a function exists through a weak reference, as mpi4py
 * does. The profiler has a stub for every function of every MPI, so the loader
 * says yes to all. This file corrects the answers. */
#include <link.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "interpose.h"
#include "modules.h"

typedef struct reference {
  struct reference *next;
  uintptr_t *slot;
  const char *name;
  bool sealed; /* the loader has made its page read-only */
} reference;

static uintptr_t page_of(uintptr_t address) { return address & -(uintptr_t)getpagesize(); }

static void add_reference(reference **list, const struct dl_phdr_info *module, uintptr_t slot,
                          const char *name) {
  bool data = false, sealed = false;
  for (int i = 0; i < module->dlpi_phnum; i++) {
    const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
    uintptr_t start = module->dlpi_addr + segment->p_vaddr, end = start + segment->p_memsz;
    data |= segment->p_type == PT_LOAD && (segment->p_flags & PF_W) && start <= slot && slot < end;
    sealed |= segment->p_type == PT_GNU_RELRO && page_of(start) <= slot && slot < page_of(end);
  }
  uintptr_t target = data ? *(uintptr_t *)slot : 0;
  reference *added;
  if (target > (uintptr_t)cl_bind_stub && target < (uintptr_t)cl_stubs_end &&
      (added = malloc(sizeof *added))) {
    *added = (reference){*list, (uintptr_t *)slot, name, sealed};
    *list = added;
  }
}

static int find_references(struct dl_phdr_info *module, size_t size, void *list) {
  (void)size;
  cl_dynamic d = cl_dynamic_of(module);
  for (size_t i = 0; i < d.relocation_bytes[0] / sizeof(ElfW(Rela)); i++) {
    const ElfW(Rela) *r = &d.relocations[0][i];
    const ElfW(Sym) *symbol = &d.symbols[ELF64_R_SYM(r->r_info)];
    if (ELF64_ST_BIND(symbol->st_info) == STB_WEAK && symbol->st_shndx == SHN_UNDEF)
      add_reference(list, module, module->dlpi_addr + r->r_offset, d.names + symbol->st_name);
  }
  return 0;
}

static void clear(const reference *r) {
  void *page = (void *)page_of((uintptr_t)r->slot);
  if (r->sealed && mprotect(page, 1, PROT_READ | PROT_WRITE) != 0)
    return;
  *r->slot = 0;
  if (r->sealed)
    mprotect(page, 1, PROT_READ);
}

/* Looking a symbol up inside dl_iterate_phdr could deadlock, hence the list. */
void cl_clear_weak_references(bool (*exists)(const char *name)) {
  reference *list = NULL;
  dl_iterate_phdr(find_references, &list);
  for (reference *r; (r = list); free(r)) {
    list = r->next;
    if (!exists(r->name))
      clear(r);
  }
}
