#include "base/interpose.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/auxv.h>

#include "base/dynamic.h"
#include "base/shared.h"

typedef struct {
  const cl_hook *hooks;
  size_t count;
  bool complete;
} work;

static void store(work *w, const struct dl_phdr_info *module, uintptr_t *word, uintptr_t value) {
  w->complete &= cl_change_word(word, cl_protection_of(module, word), value);
}

/* Points the first definition of each name at its hook, so that the loader
 * itself binds whatever is loaded or first called from now on. */
static int redefine(struct dl_phdr_info *module, size_t size, void *argument) {
  (void)size;
  work *w = argument;
  cl_dynamic d = cl_dynamic_of(module);
  for (const cl_hook *h = w->hooks; h < w->hooks + w->count; h++) {
    ElfW(Sym) *symbol = *h->real ? NULL : cl_definition(&d, h->name, NULL);
    if (!symbol)
      continue;
    uintptr_t value = symbol->st_value;
    CL_STORE(*h->real, (void *)(module->dlpi_addr + value));
    for (; symbol; symbol = cl_definition(&d, h->name, symbol)) /* one for each version */
      if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC)
        w->complete = false;
      else if (symbol->st_value == value)
        store(w, module, &symbol->st_value, (uintptr_t)h->hook - module->dlpi_addr);
  }
  return 0;
}

/* A word that holds anything but the real function, such as another tool's
 * hook, is left alone. */
static void rebind_word(work *w, const struct dl_phdr_info *module, uintptr_t address,
                        const char *name) {
  uintptr_t *word = (uintptr_t *)address;
  for (const cl_hook *h = w->hooks; h < w->hooks + w->count && address % sizeof *word == 0; h++)
    if ((!name || strcmp(name, h->name) == 0) && *h->real && *word == (uintptr_t)*h->real)
      store(w, module, word, (uintptr_t)h->hook);
}

/* Changes what has been bound already. */
static int rebind(struct dl_phdr_info *module, size_t size, void *argument) {
  (void)size;
  cl_dynamic d = cl_dynamic_of(module);
  for (int table = 0; table < 2; table++)
    for (size_t i = 0; i < d.relocation_bytes[table] / sizeof(ElfW(Rela)); i++) {
      const ElfW(Rela) *r = &d.relocations[table][i];
      if (ELF64_R_SYM(r->r_info))
        rebind_word(argument, module, module->dlpi_addr + r->r_offset,
                    d.names + d.symbols[ELF64_R_SYM(r->r_info)].st_name);
    }
  /* The loader keeps its pointers to the allocator without relocations. */
  bool is_loader = module->dlpi_addr && module->dlpi_addr == getauxval(AT_BASE);
  for (int i = 0; is_loader && i < module->dlpi_phnum; i++) {
    const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
    for (size_t at = 0; segment->p_type == PT_GNU_RELRO && at + 8 <= segment->p_memsz; at += 8)
      rebind_word(argument, module, module->dlpi_addr + segment->p_vaddr + at, NULL);
  }
  return 0;
}

bool cl_interpose(const cl_hook *hooks, size_t count) {
  work w = {hooks, count, true};
  dl_iterate_phdr(redefine, &w);
  /* This waits for a dlopen on another thread, whose module must not be sealed
   * while it is being relocated. A later one has no word to change. */
  Dl_info unused;
  dladdr((void *)cl_interpose, &unused);
  dl_iterate_phdr(rebind, &w);
  return w.complete;
}
