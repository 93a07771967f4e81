package main

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"commlens/profiler/calls"
	"commlens/profiler/format"
)

// fortranEntry is one name by which Fortran can call an MPI function. The names
// follow by rule, so the build needs no Fortran library.
type fortranEntry struct {
	symbol   string
	function string
	words    int // no fewer than it is passed: addresses and hidden lengths
	result   string
	isTwin   bool // a pmpi_ name
}

var (
	convertsHandle = regexp.MustCompile(`_(c2f|f2c|c2f08|f082c|toint|fromint)$`)
	takesCPtr      = regexp.MustCompile(`^MPI_(Alloc_mem|Win_allocate|Win_allocate_shared|Win_shared_query)$`)
	characters     = regexp.MustCompile(`\bchar\b`)
	choiceOfAny    = regexp.MustCompile(`\bvoid\b`)
)

func hasFortran(symbol string) bool {
	return calls.FamilyOf(symbol) == calls.MPI && !strings.HasPrefix(symbol, "MPI_T_") &&
		!convertsHandle.MatchString(symbol)
}

func fortranEntries(w *wrapper) []fortranEntry {
	if !hasFortran(w.symbol) {
		return nil
	}
	entry := fortranEntry{function: w.call.Name, words: len(w.parameters) + 1, result: "long"}
	if w.result == "double" {
		entry.result = "double"
	}
	suffixes := []string{"_", "__", "_f08_"} // two underscores are g77's, and -fsecond-underscore's
	if takesCPtr.MatchString(w.symbol) {
		suffixes = append(suffixes, "_cptr_")
	}
	for _, p := range w.parameters {
		if characters.MatchString(p.before) {
			entry.words++
		}
	}
	if slices.ContainsFunc(w.parameters, func(p parameter) bool { return choiceOfAny.MatchString(p.before) }) {
		suffixes = append(suffixes, "_f08ts_")
	}
	if w.symbol != w.call.Name { // a large-count form, as MPICH and the standard spell it
		suffixes = []string{"_f08_large_", "_f08ts_large_", "_c_f08_", "_c_f08ts_"}
	}
	var entries []fortranEntry
	for _, suffix := range suffixes {
		entry.symbol = strings.ToLower(w.call.Name) + suffix
		entries = append(entries, entry)
		// MPICH's binding of these pmpi_ names calls the C function by its MPI_ name.
		if (suffix == "_" || suffix == "__") && w.call.Class != format.ClassLifecycle {
			twin := entry
			twin.symbol, twin.isTwin = "p"+entry.symbol, true
			entries = append(entries, twin)
		}
	}
	return entries
}

// fortranWrappers writes one body for each number of words, and for each name a few
// instructions that jump there. It must be a jump, or the body would take the name's
// function for the caller. A word too many is read from the caller's frame, and does no harm.
func (t *symbolTable) fortranWrappers() string {
	var out text
	out.line("%s#include \"base/tables.h\"\n#include \"record/record.h\"\n", generated)
	out.line("/* The names on their way to a body, 16 bits each: a signal's handler may add one. */")
	out.line("static __thread uint64_t called __attribute__((tls_model(\"initial-exec\")));")
	out.line("\nstatic const uint16_t functions[] = {")
	for _, entry := range t.fortran {
		out.line("    CL_FUNCTION_%s,", entry.function)
	}
	out.line("    0};")
	written := map[string]bool{}
	for i, entry := range t.fortran {
		body := fmt.Sprintf("%s_%d", entry.result, entry.words)
		if entry.isTwin {
			body += "_twin"
		}
		if !written[body] {
			written[body] = true
			entry.writeBody(&out, body)
		}
		parameters, arguments := entry.signature()
		out.line("static %s wrap_%s(%s) {\n  called = called << 16 | %d;\n  return %s(%s);\n}",
			entry.result, entry.symbol, parameters, i, body, arguments)
	}
	out.line("\nvoid *const cl_fortran_wrappers[] = {")
	for _, entry := range t.fortran {
		out.line("    wrap_%s,", entry.symbol)
	}
	out.line("    NULL};")
	return out.String()
}

func (e fortranEntry) signature() (parameters, arguments string) {
	names := make([]string, e.words)
	for i := range names {
		names[i] = fmt.Sprintf("a%d", i)
	}
	return "void *" + strings.Join(names, ", void *"), strings.Join(names, ", ")
}

func (e fortranEntry) writeBody(out *text, name string) {
	parameters, arguments := e.signature()
	enter := "cl_fortran_enter(functions[i], CL_CALLER, CL_FRAME)"
	if e.isTwin {
		enter = "cl_fortran_enter_twin(functions[i], CL_CALLER, CL_FRAME, CL_C_SYMBOLS + i)"
	}
	out.line("\n__attribute__((noinline)) static %s %s(%s) {", e.result, name, parameters)
	out.line("  uint16_t i = (uint16_t)called;\n  called >>= 16;\n  bool entered = %s;", enter)
	out.line("  %s result = ((__typeof__(&%s))cl_real[0][CL_C_SYMBOLS + i])(%s);", e.result, name, arguments)
	out.line("  if (entered)\n    cl_fortran_leave(CL_FRAME);\n  return result;\n}")
}
