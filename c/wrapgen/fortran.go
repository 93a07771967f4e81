package main

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"commlens/profiler/calls"
)

// fortranEntry is one name by which Fortran can call an MPI function. The names
// follow by rule, so the build needs no Fortran library.
type fortranEntry struct {
	symbol   string
	function string
	words    int // no fewer than it is passed: addresses and hidden lengths
	result   string
}

var (
	convertsHandle = regexp.MustCompile(`_(c2f|f2c|c2f08|f082c|toint|fromint)$`)
	takesCPtr      = regexp.MustCompile(`^MPI_(Alloc_mem|Win_allocate|Win_allocate_shared|Win_shared_query)$`)
	characters     = regexp.MustCompile(`\bchar\b`)
	choiceOfAny    = regexp.MustCompile(`\bvoid\b`)
)

func hasFortran(symbol string) bool {
	return calls.IsMPI(symbol) && !strings.HasPrefix(symbol, "MPI_T_") && !convertsHandle.MatchString(symbol)
}

func fortranEntries(w *wrapper) []fortranEntry {
	if !hasFortran(w.symbol) {
		return nil
	}
	entry := fortranEntry{function: w.call.Name, words: len(w.parameters) + 1, result: "long"}
	if w.result == "double" {
		entry.result = "double"
	}
	suffixes := []string{"_", "_f08_"}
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
	entries := make([]fortranEntry, len(suffixes))
	for i, suffix := range suffixes {
		entries[i] = entry
		entries[i].symbol = strings.ToLower(w.call.Name) + suffix
	}
	return entries
}

// fortranWrappers writes one small function for each name, and one body for
// each number of words. A word too many is read from the caller's frame, and
// does no harm.
func (t *symbolTable) fortranWrappers() string {
	var out text
	out.line("%s#include \"bind.h\"", generated)
	written := map[string]bool{}
	for _, entry := range t.fortran {
		parameters, arguments := make([]string, entry.words), make([]string, entry.words)
		for i := range entry.words {
			parameters[i], arguments[i] = fmt.Sprintf("void *a%d", i), fmt.Sprintf("a%d", i)
		}
		macro := fmt.Sprintf("WRAP_%s_%d", entry.result, entry.words)
		if !written[macro] {
			written[macro] = true
			out.line("\n%s", strings.Join([]string{
				fmt.Sprintf("#define %s(symbol, function)", macro),
				fmt.Sprintf("static %s wrap_##symbol(%s) {", entry.result, strings.Join(parameters, ", ")),
				"  cl_thread *t = cl_fortran_enter(CL_FUNCTION_##function, CL_CALLER, CL_FRAME);",
				fmt.Sprintf("  %s result = ((__typeof__(&wrap_##symbol))cl_real[0][CL_SYMBOL_##symbol])(%s);", entry.result, strings.Join(arguments, ", ")),
				"  cl_fortran_leave(t);",
				"  return result;",
				"}",
			}, " \\\n  "))
		}
		out.line("%s(%s, %s)", macro, entry.symbol, entry.function)
	}
	out.line("\nvoid *const cl_fortran_wrappers[] = {")
	for _, entry := range t.fortran {
		out.line("    wrap_%s,", entry.symbol)
	}
	out.line("    NULL};")
	return out.String()
}
