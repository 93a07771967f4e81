/* Calls from Fortran, on 1 rank. fortran_calls.f90 makes them. */
#include "timing.h"

void start(void), finish(void), send_to_nobody(int count), exchange_with_self(int count);

int draw_for_fortran(void) { return (int)draw(); }
int site_for_fortran(int bits) { return (int)next_site((unsigned)bits); }

int main(int argc, char **argv) {
  static const Case cases[] = {
      {"send", 1, send_to_nobody}, {"exchange", 6, exchange_with_self}, {0}};
  start();
  int status = measure(cases, argc, argv);
  finish();
  return status;
}
