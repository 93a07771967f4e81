package main

import (
	"maps"
	"slices"
	"strings"

	"commlens/profiler/calls"
)

// symbolTable numbers everything that any backend wraps.
type symbolTable struct {
	symbols      []string // MPI, then OpenSHMEM, then Fortran
	mpiSymbols   int
	functions    []string // the names that calls count under: MPI, then OpenSHMEM
	mpiFunctions int
	fortran      []fortranEntry
	hasTwin      map[string]bool
}

func newSymbolTable(backends []*backend) *symbolTable {
	t := &symbolTable{hasTwin: map[string]bool{}}
	functions, fortran := map[string]bool{}, map[string]fortranEntry{}
	for _, b := range backends {
		for _, w := range b.wrappers {
			t.hasTwin[w.symbol] = t.hasTwin[w.symbol] || w.hasTwin
			functions[w.call.Name] = true
			for _, entry := range fortranEntries(w) {
				fortran[entry.symbol] = entry
			}
		}
	}
	t.symbols, t.mpiSymbols = mpiFirst(t.hasTwin)
	t.functions, t.mpiFunctions = mpiFirst(functions)
	for _, symbol := range slices.Sorted(maps.Keys(fortran)) {
		t.symbols, t.fortran = append(t.symbols, symbol), append(t.fortran, fortran[symbol])
	}
	return t
}

// mpiFirst sorts names, and counts MPI's. Theirs alone begin with a capital.
func mpiFirst(set map[string]bool) (names []string, mpi int) {
	names = slices.Sorted(maps.Keys(set))
	for mpi < len(names) && calls.FamilyOf(names[mpi]) == calls.MPI {
		mpi++
	}
	return names, mpi
}

func (t *symbolTable) header() string {
	var out text
	out.line("%s#define CL_MPI_SYMBOLS %d", generated, t.mpiSymbols)
	out.line("#define CL_C_SYMBOLS %d", len(t.symbols)-len(t.fortran))
	out.line("#define CL_SYMBOLS %d", len(t.symbols))
	out.line("#define CL_MPI_FUNCTIONS %d", t.mpiFunctions)
	for i, symbol := range t.symbols {
		out.line("#define CL_SYMBOL_%s %d", symbol, i)
	}
	for i, function := range t.functions {
		out.line("#define CL_FUNCTION_%s %d", function, i)
	}
	return out.String()
}

func (t *symbolTable) tables(backends []*backend) string {
	var out text
	out.line("%s#include \"base/tables.h\"\n#include \"bind/bind.h\"\n\nvoid *cl_real[2][CL_SYMBOLS];\n\nconst char *const cl_symbol_names[] = {", generated)
	for _, symbol := range t.symbols {
		out.line("    %q,", symbol)
	}
	out.line("};\n\nconst char *const cl_functions[] = {")
	for _, function := range t.functions {
		out.line("    %q, %q,", function, calls.Lookup(function).Class)
	}
	out.line("};\n")
	var list strings.Builder
	for _, b := range backends {
		out.line("extern const cl_backend cl_backend_%s;", b.Name)
		list.WriteString("&cl_backend_" + b.Name + ", ")
	}
	out.line("const cl_backend *const cl_backends[] = {%sNULL};", list.String())
	return out.String()
}

func (t *symbolTable) stubs() string {
	var out text
	out.line("%s#include \"symbols.h\"\n#include \"bind/stubs.inc\"\n", generated)
	for i, symbol := range t.symbols {
		out.line("STUB %s, %d", symbol, i)
		// A Fortran binding converts several handles in each call, and a stub would slow each.
		if t.hasTwin[symbol] && !convertsHandle.MatchString(symbol) {
			out.line("STUB %s, %d", twinOf(symbol), len(t.symbols)+i)
		}
	}
	return out.String()
}

// wrapOptions is a file of options for the linker, for the static archive.
func (t *symbolTable) wrapOptions() string {
	return "--wrap=" + strings.Join(t.symbols, "\n--wrap=") + "\n"
}
