/* Makes five barriers in a region. With an argument, it then calls the function
 * "enter" of the plugin of that path. */
#include "either.h"
#include <commlens.h>
#include <stdio.h>

int main(int argc, char **argv) {
  INIT();
  commlens_region_begin("five");
  for (int i = 0; i < 5; i++)
    BARRIER(); /* in the program */
  commlens_region_end("five");
  if (argc > 1) {
    void *plugin = dlopen(argv[1], RTLD_NOW);
    if (!plugin)
      return fputs(dlerror(), stderr), 1;
    ((void (*)(void))dlsym(plugin, "enter"))();
  }
  FINALIZE();
  return 0;
}
