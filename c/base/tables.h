/* The tables and stubs that the build generates. */
#ifndef CL_TABLES_H
#define CL_TABLES_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "symbols.h" /* generated */

#define CL_STUB_BYTES 16

#pragma GCC visibility push(hidden)
/* Symbols are numbered MPI first, then OpenSHMEM, then Fortran; the
 * entry of a symbol's twin is CL_SYMBOLS further on. */
extern void *cl_entry[CL_SYMBOLS + CL_C_SYMBOLS];
extern const char *const cl_symbol_names[CL_SYMBOLS];
/* A name and a class for each function. */
extern const char *const cl_functions[];
extern void *const cl_fortran_wrappers[];
/* What each symbol stands for: [0] its next definition, [1] its PMPI_ twin. */
extern void *cl_real[2][CL_SYMBOLS];

/* Where every entry points at first. */
void cl_bind_stub(void);
/* The symbols' stubs in their order, and then the twins'. */
extern const char cl_stubs[], cl_stubs_end[];
/* For each symbol, a stub that always goes through cl_detected. */
extern const char cl_detectors[];
#pragma GCC visibility pop

static inline bool cl_is_stub(uintptr_t address) {
  return address >= (uintptr_t)cl_stubs && address < (uintptr_t)cl_stubs_end;
}

static inline bool cl_is_of_class(uint16_t function, const char *class) {
  return strcmp(cl_functions[2 * function + 1], class) == 0;
}

#endif
