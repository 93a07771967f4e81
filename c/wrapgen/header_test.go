package main

import "testing"

func TestSpecifiersAreNoPartOfTheResult(t *testing.T) {
	for _, specifiers := range []string{"", "extern ", "_Noreturn ", "extern _Noreturn "} {
		declared, _ := parseHeader(specifiers + "void shmem_global_exit(int status);\n")
		if got := declared["shmem_global_exit"]; got.result != "void" || len(got.parameters) != 1 {
			t.Errorf("after %q: got %+v, want void and one parameter", specifiers, got)
		}
	}
}
