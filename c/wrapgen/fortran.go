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
	twinOf   string // for a pmpi_ name, its mpi_ name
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
			twin.symbol, twin.twinOf = "p"+entry.symbol, entry.symbol
			entries = append(entries, twin)
		}
	}
	return entries
}

// fortranWrappers writes one small function for each name, and one body for
// each number of words. A word too many is read from the caller's frame, and
// does no harm.
func (t *symbolTable) fortranWrappers() string {
	var out text
	out.line("%s#include \"base/tables.h\"\n#include \"record/record.h\"", generated)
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
				fmt.Sprintf("#define %s(symbol, enter)", macro),
				fmt.Sprintf("static %s wrap_##symbol(%s) {", entry.result, strings.Join(parameters, ", ")),
				"  bool entered = enter;",
				fmt.Sprintf("  %s result = ((__typeof__(&wrap_##symbol))cl_real[0][CL_SYMBOL_##symbol])(%s);",
					entry.result, strings.Join(arguments, ", ")),
				"  if (entered)",
				"    cl_fortran_leave(CL_FRAME);",
				"  return result;",
				"}",
			}, " \\\n  "))
		}
		enter := fmt.Sprintf("cl_fortran_enter(CL_FUNCTION_%s, CL_CALLER, CL_FRAME)", entry.function)
		if entry.twinOf != "" {
			out.line("static int8_t wrapped_%s;", entry.twinOf)
			enter = fmt.Sprintf("cl_fortran_enter_twin(CL_FUNCTION_%s, CL_CALLER, CL_FRAME, %q, &wrapped_%[2]s)",
				entry.function, entry.twinOf)
		}
		out.line("%s(%s, %s)", macro, entry.symbol, enter)
	}
	out.line("\nvoid *const cl_fortran_wrappers[] = {")
	for _, entry := range t.fortran {
		out.line("    wrap_%s,", entry.symbol)
	}
	out.line("    NULL};")
	return out.String()
}
