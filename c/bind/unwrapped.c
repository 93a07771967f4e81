#include "bind/unwrapped.h"

#include <dlfcn.h>
#include <string.h>

#include "base/dynamic.h"
#include "base/message.h"
#include "bind/providers.h"

typedef struct {
  const struct link_map *map;
  cl_dynamic dynamic;
} implementation;

static int find_implementation(struct dl_phdr_info *module, size_t size, void *argument) {
  (void)size;
  implementation *library = argument;
  library->dynamic = cl_dynamic_of(module);
  return library->dynamic.entries == library->map->l_ld;
}

static bool is_public(const char *name) {
  return strncmp(name, "MPI_", 4) == 0 || strncmp(name, "MPIX_", 5) == 0 ||
         strncmp(name, "shmem", 5) == 0;
}

/* A name in capitals is a predefined callback. */
static bool is_unwrapped(const implementation *library, const char *name) {
  if (!is_public(name) || !strpbrk(name, "aeiou") || cl_symbol_named(name) >= 0)
    return false;
  const ElfW(Sym) *definition = cl_definition(&library->dynamic, name, NULL);
  return definition && ELF64_ST_TYPE(definition->st_info) == STT_FUNC;
}

static int check_module(struct dl_phdr_info *module, size_t size, void *library) {
  (void)size;
  cl_dynamic d = cl_dynamic_of(module);
  for (const ElfW(Sym) *s = d.symbols, *end = cl_symbols_end(&d); s < end; s++) {
    if (s->st_shndx != SHN_UNDEF || !is_unwrapped(library, d.names + s->st_name))
      continue;
    if (!cl_provides(&d) || !*module->dlpi_name)
      cl_note("%s refers to %s, whose calls are not recorded; build commlens for this library",
              *module->dlpi_name ? module->dlpi_name : "the program", d.names + s->st_name);
    break;
  }
  return 0;
}

void cl_note_unwrapped(void *handle) {
  implementation library;
  if (dlinfo(handle, RTLD_DI_LINKMAP, &library.map) == 0 &&
      dl_iterate_phdr(find_implementation, &library))
    dl_iterate_phdr(check_module, &library);
}
