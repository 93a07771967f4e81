/* A module can ask whether a function exists through a weak reference, as mpi4py
 * does. The profiler has a stub for every function of every MPI, so the loader
 * says yes to all. This file corrects the answers. */
#include <link.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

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
  uintptr_t base = module->dlpi_addr, values[DT_NUM] = {0}, relative = 0;
  for (int i = 0; i < module->dlpi_phnum; i++) {
    if (module->dlpi_phdr[i].p_type != PT_DYNAMIC)
      continue;
    for (const ElfW(Dyn) *d = (void *)(base + module->dlpi_phdr[i].p_vaddr); d->d_tag; d++)
      if (d->d_tag > 0 && d->d_tag < DT_NUM)
        values[d->d_tag] = d->d_un.d_val;
      else if (d->d_tag == DT_RELACOUNT)
        relative = d->d_un.d_val; /* these come first, and name no symbol */
  }
  /* The loader adds the base to the addresses only where it can write them. */
  uintptr_t bias = values[DT_SYMTAB] < base ? base : 0;
  const ElfW(Rela) *relocations = (void *)(bias + values[DT_RELA]);
  const ElfW(Sym) *symbols = (void *)(bias + values[DT_SYMTAB]);
  for (size_t i = relative; i < values[DT_RELASZ] / sizeof *relocations; i++) {
    const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(relocations[i].r_info)];
    if (ELF64_ST_BIND(symbol->st_info) == STB_WEAK && symbol->st_shndx == SHN_UNDEF)
      add_reference(list, module, base + relocations[i].r_offset,
                    (const char *)(bias + values[DT_STRTAB] + symbol->st_name));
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
