/* Loads libraries and calls them, as an interpreter does. Each argument is a step:
 *
 *   FLAGS=PATH   dlopen; FLAGS has n for RTLD_NOW, g for RTLD_GLOBAL, d for RTLD_DEEPBIND
 *   N:NAME       call a function of the Nth library, with null arguments
 *   N:           close that library
 */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv) {
  void *libraries[16];
  int count = 0;
  setlinebuf(stdout);
  for (int i = 1; i < argc; i++) {
    char *step = strdup(argv[i]), *path = strchr(step, '=');
    if (path) {
      *path++ = 0;
      int flags = (strchr(step, 'n') ? RTLD_NOW : RTLD_LAZY) |
                  (strchr(step, 'g') ? RTLD_GLOBAL : 0) | (strchr(step, 'd') ? RTLD_DEEPBIND : 0);
      if (!(libraries[count++] = dlopen(path, flags)))
        fputs("not loaded\n", stdout);
    } else if (step[2]) {
      ((void (*)(void *, void *))dlsym(libraries[step[0] - '0'], step + 2))(NULL, NULL);
    } else {
      dlclose(libraries[step[0] - '0']);
    }
    free(step);
  }
  fputs("done\n", stdout); /* in one write, since MPICH takes the buffer away */
}
