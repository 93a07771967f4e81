#include "base/modules.h"

#include <link.h>

static bool holds(const struct dl_phdr_info *module, uintptr_t address) {
  for (int i = 0; i < module->dlpi_phnum; i++) {
    const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
    if (segment->p_type == PT_LOAD &&
        address - module->dlpi_addr - segment->p_vaddr < segment->p_memsz)
      return true;
  }
  return false;
}

typedef struct {
  uintptr_t address;
  cl_module found;
} address_search;

static int match_address(struct dl_phdr_info *module, size_t size, void *argument) {
  (void)size;
  address_search *search = argument;
  if (!holds(module, search->address))
    return 0;
  search->found = (cl_module){module->dlpi_name, holds(module, (uintptr_t)match_address)};
  return 1;
}

cl_module cl_module_of(uintptr_t address) {
  address_search search = {.address = address};
  dl_iterate_phdr(match_address, &search);
  return search.found;
}
