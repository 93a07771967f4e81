/* Prints the return address of each call, as the profiler would record it. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>

void mark(void) {
  void *address = __builtin_return_address(0);
  Dl_info info;
  struct link_map *map;
  dladdr1(address, &info, (void **)&map, RTLD_DL_LINKMAP);
  printf("%lu\n", (unsigned long)address - map->l_addr);
}
