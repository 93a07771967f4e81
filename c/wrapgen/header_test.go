package main

import (
	"reflect"
	"testing"
)

func TestParseHeader(t *testing.T) {
	declared, macros := parseHeader(`# 1 "mpi.h"
#define MPI_VERSION 4
typedef int (MPI_Copy_function)(MPI_Comm, int);
__attribute__((deprecated("gone; use (another)"))) int MPI_Old(MPI_Comm, unsigned long,
    const char *names[], int ranges[][3], const MPI_Aint) ;
_Noreturn void shmem_global_exit(int status);
extern void *shmem_malloc(void);
static inline int helper(int x) { return MPI_Hidden(x); }
int MPI_Pcontrol(const int level, ...);
`)
	delete(declared, "helper")
	want := map[string]prototype{
		"MPI_Old": {result: "int", parameters: []parameter{
			{"MPI_Comm ", "", ""}, {"unsigned long ", "", ""}, {"const char *", "names", "[]"},
			{"int ", "ranges", "[][3]"}, {"const MPI_Aint ", "", ""}}},
		"shmem_global_exit": {result: "void", parameters: []parameter{{"int ", "status", ""}}},
		"shmem_malloc":      {result: "void *"},
		"MPI_Pcontrol":      {result: "int", parameters: []parameter{{"const int ", "level", ""}}, variadic: true},
	}
	if !reflect.DeepEqual(declared, want) || macros["MPI_VERSION"] != "4" {
		t.Errorf("got %+v and %v, want %+v", declared, macros, want)
	}
}
