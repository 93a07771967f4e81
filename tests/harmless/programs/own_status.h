#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Returns a figure of /proc/self/status. */
static long own_status(const char *key) {
  char line[256];
  long value = -1;
  FILE *file = fopen("/proc/self/status", "r");
  while (fgets(line, sizeof line, file))
    if (strncmp(line, key, strlen(key)) == 0)
      value = atol(line + strlen(key));
  fclose(file);
  return value;
}
