#include "bind/scope.h"

#include <stdlib.h>
#include <string.h>

#include "base/dynamic.h"

/* Returns the module that an entry of a dynamic section asks for, or null. */
static cl_loaded *needed_by(cl_loaded_list all, const cl_loaded *module, const ElfW(Dyn) * entry) {
  if (entry->d_tag != DT_NEEDED)
    return NULL;
  const char *name = module->dynamic.names + entry->d_un.d_val;
  for (cl_loaded *m = all.first; m < all.end; m++)
    if (strcmp(m->dynamic.soname, name) == 0 ||
        strcmp(basename(m->info.dlpi_name), basename(name)) == 0)
      return m;
  return NULL;
}

typedef struct {
  cl_loaded_list list;
  size_t capacity;
} listing;

static int add_module(struct dl_phdr_info *module, size_t size, void *argument) {
  (void)size;
  listing *l = argument;
  *l->list.end++ = (cl_loaded){.info = *module, .dynamic = cl_dynamic_of(module)};
  return l->list.end == l->list.first + l->capacity;
}

cl_loaded_list cl_list_loaded(size_t count) {
  cl_loaded *first = malloc(count * sizeof *first);
  listing l = {{first, first}, count};
  if (first)
    dl_iterate_phdr(add_module, &l);
  for (cl_loaded *m = l.list.first; m < l.list.end; m++) {
    m->root = m->root ? m->root : m;
    for (const ElfW(Dyn) *entry = m->dynamic.entries; entry && entry->d_tag != DT_NULL; entry++) {
      cl_loaded *needed = needed_by(l.list, m, entry);
      if (needed && !needed->root)
        needed->root = m->root;
    }
  }
  return l.list;
}

/* A scope is its root and all that the root needs, breadth first. */
const cl_loaded *cl_scope_of(cl_loaded_list all, const cl_loaded *module) {
  for (cl_loaded *m = all.first; m < all.end; m++)
    m->next_in_scope = NULL;
  cl_loaded *last = module->root;
  for (const cl_loaded *m = last; m; m = m->next_in_scope)
    for (const ElfW(Dyn) *entry = m->dynamic.entries; entry && entry->d_tag != DT_NULL; entry++) {
      cl_loaded *needed = needed_by(all, m, entry);
      if (needed && needed != last && !needed->next_in_scope)
        last = last->next_in_scope = needed;
    }
  return module->root;
}

void *cl_find_in_scope(const cl_loaded *scope, const char *name) {
  for (; scope; scope = scope->next_in_scope) {
    const ElfW(Sym) *symbol = cl_definition(&scope->dynamic, name, NULL);
    if (symbol && symbol->st_value)
      return (void *)(scope->info.dlpi_addr + symbol->st_value);
  }
  return NULL;
}
