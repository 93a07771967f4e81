#include "malloc/owners.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

#include "base/dynamic.h"
#include "base/modules.h"

typedef struct {
  uintptr_t start, end;
  cl_owner owner;
  char name[64];
} span;

typedef struct {
  span *spans;
  size_t count, capacity;
} span_list;

static span_list first_loaded;

static int count_module(struct dl_phdr_info *module, size_t size, void *list) {
  (void)module, (void)size;
  ((span_list *)list)->capacity++;
  return 0;
}

static int add_module(struct dl_phdr_info *module, size_t size, void *argument) {
  (void)size;
  span_list *list = argument;
  if (list->count == list->capacity)
    return 1;
  span *s = &list->spans[list->count++];
  *s = (span){.start = UINTPTR_MAX, .owner = CL_APPLICATION};
  for (int i = 0; i < module->dlpi_phnum; i++) {
    const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
    if (segment->p_type == PT_LOAD) { /* they are in order */
      uintptr_t start = module->dlpi_addr + segment->p_vaddr;
      s->start = start < s->start ? start : s->start;
      s->end = start + segment->p_memsz;
    }
  }
  cl_dynamic d = cl_dynamic_of(module);
  const char *slash = strrchr(module->dlpi_name, '/');
  snprintf(s->name, sizeof s->name, "%s", *d.soname ? d.soname : slash ? slash + 1 : "");
  if (s->start == getauxval(AT_BASE))
    s->owner = CL_LOADER;
  else if (strstr(s->name, "libc.so") == s->name || strstr(s->name, "libstdc++.so") == s->name)
    s->owner = CL_LANGUAGE;
  else if ((cl_definition(&d, "PMPI_Initialized", NULL) ||
            cl_definition(&d, "shmem_info_get_name", NULL)) &&
           !cl_definition(&d, CL_MARK, NULL) && *module->dlpi_name)
    s->owner = CL_RUNTIME;
  return 0;
}

static span_list list_modules(void) {
  span_list list = {0};
  dl_iterate_phdr(count_module, &list);
  if ((list.spans = calloc(list.capacity, sizeof(span))))
    dl_iterate_phdr(add_module, &list);
  return list;
}

cl_owner cl_owner_of(uintptr_t address) {
  for (const span *s = first_loaded.spans; s < first_loaded.spans + first_loaded.count; s++)
    if (s->start <= address && address < s->end)
      return s->owner;
  return CL_RUNTIME;
}

static int claim_needed(struct dl_phdr_info *module, size_t size, void *claimed) {
  (void)size;
  cl_dynamic d = cl_dynamic_of(module);
  if (!d.entries || cl_owner_of((uintptr_t)d.entries) != CL_RUNTIME)
    return 0;
  for (const ElfW(Dyn) *entry = d.entries; entry->d_tag != DT_NULL; entry++)
    for (size_t i = 0; entry->d_tag == DT_NEEDED && i < first_loaded.count; i++) {
      span *s = &first_loaded.spans[i];
      if (s->owner == CL_APPLICATION && strcmp(s->name, d.names + entry->d_un.d_val) == 0) {
        s->owner = CL_RUNTIME;
        *(bool *)claimed = true;
      }
    }
  return 0;
}

void cl_learn_owners(void) {
  first_loaded = list_modules();
  for (bool claimed = true; claimed;) {
    claimed = false;
    dl_iterate_phdr(claim_needed, &claimed);
  }
}

int cl_close_and_report(int (*close)(void *), void *library,
                        void (*report)(const char *name, uintptr_t start, uintptr_t end)) {
  span_list before = list_modules();
  int result = close(library), saved = errno;
  for (const span *s = before.spans; s < before.spans + before.count; s++)
    if (!cl_module_of(s->start).path)
      report(s->name, s->start, s->end);
  free(before.spans);
  errno = saved;
  return result;
}
