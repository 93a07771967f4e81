package main

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"commlens/profiler/calls"
	"commlens/profiler/format"
)

// wrapper is one function of one library, and its meaning.
type wrapper struct {
	symbol string
	prototype
	call    calls.Call
	hasTwin bool // the library exports its PMPI_ or pshmem_ name
}

func twinOf(symbol string) string {
	if calls.FamilyOf(symbol) == calls.MPI {
		return "P" + symbol
	}
	return "p" + symbol
}

func (w *wrapper) has(role string) bool { return slices.Contains(w.call.Roles, role) }

// signature returns the parameters to declare, and the arguments to pass on. A
// variadic function passes on three more words, for the next tool's sake.
func (w *wrapper) signature() (parameters, arguments string) {
	all := w.parameters
	if w.variadic {
		all = append(slices.Clone(all), slices.Repeat([]parameter{{before: "void *"}}, 3)...)
	}
	var declarations, names []string
	for i, p := range all {
		name := fmt.Sprintf("a%d", i)
		if i < len(w.call.Roles) && w.call.Roles[i] != "_" {
			name = w.call.Roles[i]
		}
		declarations, names = append(declarations, p.before+name+p.after), append(names, name)
	}
	if len(all) == 0 {
		return "void", ""
	}
	return strings.Join(declarations, ", "), strings.Join(names, ", ")
}

func (w *wrapper) realType() string {
	parameters, _ := w.signature()
	if w.variadic {
		parameters = "int, ..."
	}
	return fmt.Sprintf("%s (*)(%s)", w.result, parameters)
}

var (
	optionalLine = regexp.MustCompile(`(?m)^\{(if|unless) (\w+)\}(.*)$`)
	optionalRole = regexp.MustCompile(`\{(\w+)\|(\w+)\}`)
)

// expand fills in a shape's code. {if role} drops its line without that role,
// and {unless role} with it.
// {name} is the function, {given} and {obtained} are a collective's blocks, {element} the size of an
// OpenSHMEM element, and {set} the PEs of an OpenSHMEM collective. {change} is what a
// write does to a flag, and {awaited} the value that flag i is compared with. Either {publish} or
// {publish poll} ends the record.
func (w *wrapper) expand(code string) string {
	code = optionalLine.ReplaceAllStringFunc(code, func(line string) string {
		if parts := optionalLine.FindStringSubmatch(line); w.has(parts[2]) == (parts[1] == "if") {
			return parts[3]
		}
		return ""
	})
	code = optionalRole.ReplaceAllStringFunc(code, func(choice string) string {
		parts := optionalRole.FindStringSubmatch(choice)
		if w.has(parts[1]) {
			return parts[1]
		}
		return parts[2]
	})
	element := "sizeof *remote"
	if w.call.ElementBytes > 0 {
		element = strconv.Itoa(w.call.ElementBytes)
	}
	set := "cl_active_set(0, 0, cl_pes)"
	if w.has("members") {
		set = "cl_active_set(first, log_stride, members)"
	}
	object := set + ".object"
	if w.has("team") {
		set, object = "cl_team(team)", "CL_HANDLE(team)"
	}
	change, value := "CL_SYNC_SET", "value"
	if w.call.Adds {
		change = "CL_SYNC_ADD"
	}
	if w.has("values") {
		value = "values[i]"
	}
	publish, publishPoll := "cl_publish(t);", ""
	if w.call.Polls {
		publish, publishPoll = "", "cl_publish_poll(t, CL_FUNCTION_"+w.call.Name+");"
	}
	return strings.NewReplacer("{publish}", publish, "{publish poll}", publishPoll,
		"{change}", change, "{awaited}", value, "{given}", w.blocks("s"), "{obtained}", w.blocks("r"),
		"{name}", w.call.Name, "{element}", element, "{set}", set, "{set object}", object).Replace(code)
}

func (w *wrapper) blocks(side string) string {
	counts, types := ".count = %[1]scount", ".type = %[1]stype"
	if w.has(side + "counts") {
		counts = ".counts = %[1]scounts, .count_bytes = sizeof *%[1]scounts"
	}
	if w.has(side + "types") {
		types = ".types = %[1]stypes"
	}
	return fmt.Sprintf("((cl_blocks){"+counts+", "+types+"})", side)
}

var returnsValue = regexp.MustCompile(`_(toint|c2f|support|is_complete)$`)

// canFail reports whether a result other than 0 is an error.
func (w *wrapper) canFail() bool {
	if w.result != "int" {
		return false
	}
	if w.call.Family == calls.MPI {
		return !returnsValue.MatchString(w.symbol)
	}
	return w.call.Class == format.ClassCollective || w.call.Class == format.ClassManagement ||
		w.call.Class == format.ClassLifecycle
}

// success returns the code for a call that succeeded.
func (w *wrapper) success(s shape) string {
	if w.call.Form == calls.Blocking || !w.has("request") && s.request == "" { // no request to follow
		return s.after
	}
	code, mode, request := s.after, "CL_POSTED", "*request"
	if s.posted != "" {
		code = s.posted
	}
	if w.call.Form == calls.Persistent {
		mode = "CL_PERSISTENT"
	}
	if !w.has("request") {
		request = s.request
	}
	return fmt.Sprintf("%s\ncl_has_request(t, %s, CL_HANDLE(%s));", code, mode, request)
}

// failure returns the code for a call that returned an error.
func (w *wrapper) failure(s shape) string {
	blocks := w.call.Family == calls.MPI && w.call.Form == calls.Blocking
	switch {
	case blocks && s.failed != "":
		return s.failed
	case blocks && w.call.Collective.MovesData():
		return "cl_fail_collective(t, result);"
	}
	return "cl_fail(t);"
}

// twinCondition says when a call of the PMPI_ or pshmem_ name is recorded, or
// is empty for never.
func (w *wrapper) twinCondition() string {
	s := shapes[w.call.Shape]
	function := "(CL_FUNCTION_" + w.call.Name + ")"
	switch {
	case !w.hasTwin:
		return ""
	case s.guard != "":
		return s.guard + " && cl_is_outermost" + function
	case w.call.Class == format.ClassLifecycle:
		return "cl_is_outermost" + function
	case hasFortran(w.symbol):
		return "cl_is_expected" + function
	}
	return ""
}
