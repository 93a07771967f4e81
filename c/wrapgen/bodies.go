package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// quickShapes are the calls that programs make by the million.
var quickShapes = strings.Fields(`send receive send_receive probe start complete_any complete_all complete_some
	barrier broadcast reduce allreduce put get shmem_put shmem_get shmem_fetch shmem_set shmem_swap
	test_flag`)

// way is how one copy of a wrapper gets through a call.
type way struct{ clock, twin, frame, leave string }

var (
	generalWay = way{"cl_ticks()", "t->place.direct", "frame", "cl_leave(t);"}
	quickWay   = way{"cl_counter()", "0", "CL_FRAME", "{publish poll}\nt->place.frame = 0;\n{publish}"}
	fortranWay = way{"cl_counter()", "t->place.direct", "CL_FRAME", "{publish poll}\ncl_return_to(t, t->place.fortran_frame);\n{publish}"}
)

func (w *wrapper) write(out *text) {
	parameters, arguments := w.signature()
	out.line("\ntypedef __typeof__(%s) type_%s;", w.realType(), w.symbol)
	quick := slices.Contains(quickShapes, w.call.Shape)
	if quick {
		w.writeQuick(out)
	} else {
		out.line("static %s wrap_%s(%s) {", w.result, w.symbol, parameters)
		out.line("  uintptr_t caller = CL_CALLER, frame = CL_FRAME;")
		w.writeGeneral(out)
	}
	if condition := w.twinCondition(); condition != "" {
		wrap := fmt.Sprintf("(type_%s)(void *)wrap_%[1]s", w.symbol)
		if quick && hasFortran(w.symbol) {
			wrap = fmt.Sprintf("(cl_self->slow_enter ? %s : fortran_%s)", wrap, w.symbol)
		}
		out.line("static %s twin_%s(%s) {", w.result, w.symbol, parameters)
		out.line("  return (%s ? %s : REAL(1, %s))(%s);", condition, wrap, w.symbol, arguments)
		out.line("}")
	}
}

// writeQuick writes a wrapper that leaves all that is unusual to a general one,
// and so has little to check and few registers to save.
func (w *wrapper) writeQuick(out *text) {
	parameters, arguments := w.signature()
	function := "CL_FUNCTION_" + w.call.Name
	out.line("__attribute__((cold, noinline)) static %s general_%s(%s, uintptr_t caller, uintptr_t frame) {", w.result,
		w.symbol, parameters)
	w.writeGeneral(out)

	if hasFortran(w.symbol) {
		out.line("__attribute__((noinline)) static %s fortran_%s(%s) {", w.result, w.symbol, parameters)
		out.line("  cl_thread *t = cl_self;\n  cl_begin_expected(t, %s, CL_FRAME);", function)
		w.writeShaped(out, fortranWay)
	}

	out.line("static %s wrap_%s(%s) {", w.result, w.symbol, parameters)
	out.line("  cl_thread *t = cl_self;\n  if (!cl_is_free(t)) {")
	if hasFortran(w.symbol) {
		out.line("    if (cl_is_only_expected(t, %s))\n      return fortran_%s(%s);", function, w.symbol, arguments)
	}
	out.line("    if (!cl_is_free_for(t, CL_CALLER))")
	out.line("      return general_%s(%s, CL_CALLER, CL_FRAME);\n  }", w.symbol, arguments)
	out.line("  cl_begin(t, %s, CL_CALLER, CL_FRAME, 0);", function)
	w.writeShaped(out, quickWay)
}

// writeGeneral writes a body that can take any call.
func (w *wrapper) writeGeneral(out *text) {
	_, arguments := w.signature()
	if w.call.Shape != "" {
		out.line("  cl_thread *t = cl_enter(CL_FUNCTION_%s, caller, frame);", w.call.Name)
		out.line("  if (CL_RARE(!t))\n    return REAL(0, %s)(%s);", w.symbol, arguments)
		w.writeShaped(out, generalWay)
		return
	}
	failed := "false"
	if w.canFail() {
		failed = "result != 0"
	}
	out.line("  cl_thread *t = cl_enter_and_start(CL_FUNCTION_%s, caller, frame);", w.call.Name)
	w.writeCall(out, "t && t->place.direct")
	out.line("  if (t)\n    cl_stop_and_leave(frame, %s);", failed)
	w.writeEnd(out)
}

// writeShaped writes the rest of a body, once its record has begun.
func (w *wrapper) writeShaped(out *text, by way) {
	s := shapes[w.call.Shape]
	block := func(indent, code string) {
		for line := range strings.Lines(w.expand(code)) {
			line = strings.TrimSuffix(line, "\n")
			if line != "" {
				out.line("%s%s", indent, line)
			}
		}
	}
	if w.has("status") && w.call.Shape != "write" {
		out.line("  CL_NEED_STATUS(status);")
	}
	block("  ", cmp.Or(s.before, "cl_aim_nowhere(t->event);"))
	out.line("  cl_start(t, %s);", by.clock)
	w.writeCall(out, by.twin)
	out.line("  t = cl_returned(%s);\n  cl_stop(t, %s);", by.frame, by.clock)
	switch {
	case s.always != "":
		block("  ", s.always)
	case w.canFail():
		out.line("  if (CL_RARE(result)) {")
		block("    ", w.failure(s))
		out.line("  } else {")
		block("    ", w.success(s))
		out.line("  }")
	default:
		block("  ", w.success(s))
	}
	block("  ", by.leave)
	if strings.HasSuffix(w.call.Shape, "finalize") {
		out.line("  cl_save(CL_SAVE_FINALIZE, 0);")
	}
	w.writeEnd(out)
}

func (w *wrapper) writeCall(out *text, twin string) {
	_, arguments := w.signature()
	keep := w.result + " result = "
	if w.result == "void" {
		keep = ""
	}
	out.line("  %sREAL(%s, %s)(%s);", keep, twin, w.symbol, arguments)
}

func (w *wrapper) writeEnd(out *text) {
	if w.result != "void" {
		out.line("  return result;")
	}
	out.line("}")
}
