#include "bind/weak.h"

#include <link.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/dynamic.h"
#include "base/tables.h"

typedef struct reference {
  struct reference *next;
  uintptr_t *slot;
  const char *name;
  int protection;
} reference;

static void add_reference(reference **list, const struct dl_phdr_info *module, uintptr_t *slot,
                          const char *name) {
  int protection = cl_protection_of(module, slot);
  uintptr_t target = protection && (uintptr_t)slot % sizeof *slot == 0 ? *slot : 0;
  reference *added;
  if (cl_is_stub(target) && (added = malloc(sizeof *added))) {
    *added = (reference){*list, slot, name, protection};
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
      add_reference(list, module, (uintptr_t *)(module->dlpi_addr + r->r_offset),
                    d.names + symbol->st_name);
  }
  return 0;
}

/* Looking a symbol up inside dl_iterate_phdr could deadlock, hence the list. */
void cl_clear_weak_references(bool (*exists)(const char *name)) {
  reference *list = NULL;
  dl_iterate_phdr(find_references, &list);
  for (reference *r; (r = list); free(r)) {
    list = r->next;
    if (!exists(r->name))
      cl_change_word(r->slot, r->protection, 0);
  }
}
