/* A plugin for linked.c. */
#include "either.h"
#include <commlens.h>

void enter(void) {
  commlens_region_begin("plugin");
  BARRIER(); /* in the plugin */
  commlens_region_end("plugin");
}
