#include "bind/lookup.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>

#include "base/modules.h"
#include "base/tables.h"
#include "bind/loading.h"

typedef struct {
  int skip;
  char path[PATH_MAX];
} position_search;

static int match_position(struct dl_phdr_info *module, size_t size, void *argument) {
  (void)size;
  position_search *search = argument;
  if (search->skip-- > 0)
    return 0;
  snprintf(search->path, sizeof search->path, "%s", module->dlpi_name);
  return 1;
}

static void *definition_in(void *library, const char *name) {
  void *found = dlsym(library, name);
  return cl_is_stub((uintptr_t)found) ? cl_redirected_definition(name) : found;
}

/* Opening a module inside dl_iterate_phdr could deadlock, so each is found by
 * its position first. */
void *cl_library_with(const char *name) {
  for (int i = 1;; i++) {
    position_search search = {.skip = i};
    if (!dl_iterate_phdr(match_position, &search))
      return NULL;
    void *library = dlopen(search.path, RTLD_LAZY | RTLD_NOLOAD);
    if (!library)
      continue;
    cl_module home = cl_module_of((uintptr_t)definition_in(library, name));
    struct link_map *map;
    if (home.path && dlinfo(library, RTLD_DI_LINKMAP, &map) == 0 && home.path == map->l_name &&
        !dlsym(library, CL_MARK))
      return library;
    dlclose(library);
  }
}

void *cl_next_definition(void *library, const char *name) {
  void *found = cl_redirected_definition(name);
  if (!found)
    found = dlsym(RTLD_NEXT, name);
  return found || !library ? found : dlsym(library, name);
}
