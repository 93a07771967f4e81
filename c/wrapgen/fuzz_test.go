package main

import (
	"strings"
	"testing"
)

func FuzzHeader(f *testing.F) {
	f.Add("#define MPI_VERSION 3\nextern int MPI_X(const void *buf, int counts[], char *(*p)[3], ...) __attribute__((deprecated(\"a;)\\\"\")));\n" +
		"int MPI_Y(int, MPI_Comm *, int ranges[][3]);")
	f.Fuzz(func(t *testing.T, source string) {
		declared, _ := parseHeader(source)
		for name, function := range declared {
			if name == "" || len(function.parameters) > strings.Count(source, ",")+1 {
				t.Errorf("got %q as %+v", name, function)
			}
		}
	})
}
