package main

import (
	"regexp"
	"strings"
)

// prototype is a function's declaration.
type prototype struct {
	result     string
	parameters []parameter
	variadic   bool
}

// parameter is a declaration cut around its name, which may be empty.
type parameter struct{ before, name, after string }

var (
	macroLine   = regexp.MustCompile(`^#define (\w+)(?: (.*))?$`)
	declaration = regexp.MustCompile(`^(?:extern |_Noreturn )*([\w *]+?[ *])(\w+) ?\((.*)\)$`)
	lastName    = regexp.MustCompile(`^(.*[ *])(\w+) ?((?:\[\w*\])*)$`)
	typeWord    = regexp.MustCompile(`^(void|char|short|int|long|float|double|signed|unsigned|_Complex|const|volatile)$`)
	qualifiers  = regexp.MustCompile(`^((const|volatile|struct) )*$`)
)

// parseHeader reads preprocessed C, with its macro definitions kept. It finds
// the declarations whose parameters have plain or array types, as those of MPI
// and OpenSHMEM do.
func parseHeader(source string) (map[string]prototype, map[string]string) {
	macros := map[string]string{}
	var code strings.Builder
	for line := range strings.Lines(source) {
		if macro := macroLine.FindStringSubmatch(strings.TrimSpace(line)); macro != nil {
			macros[macro[1]] = macro[2]
		} else if !strings.HasPrefix(line, "#") {
			code.WriteString(line)
		}
	}

	declared := map[string]prototype{}
	isEnd := func(r rune) bool { return r == ';' || r == '{' || r == '}' }
	for statement := range strings.FieldsFuncSeq(withoutAttributes(code.String()), isEnd) {
		parts := declaration.FindStringSubmatch(strings.Join(strings.Fields(statement), " "))
		if parts == nil || strings.Contains(parts[3], "(") || strings.HasPrefix(parts[1], "typedef") ||
			strings.HasPrefix(parts[1], "return") {
			continue
		}
		function := prototype{result: strings.TrimSpace(parts[1])}
		for item := range strings.SplitSeq(parts[3], ",") {
			item = strings.TrimSpace(item)
			switch item {
			case "void", "":
			case "...":
				function.variadic = true
			default:
				function.parameters = append(function.parameters, parseParameter(item))
			}
		}
		declared[parts[2]] = function
	}
	return declared, macros
}

func parseParameter(item string) parameter {
	parts := lastName.FindStringSubmatch(item)
	if parts != nil && !typeWord.MatchString(parts[2]) && !qualifiers.MatchString(parts[1]) {
		return parameter{parts[1], parts[2], parts[3]}
	}
	if at := strings.Index(item, "["); at >= 0 {
		return parameter{strings.TrimSpace(item[:at]) + " ", "", item[at:]}
	}
	return parameter{before: item + " "}
}

// withoutAttributes removes each __attribute__, whose strings can hold anything.
func withoutAttributes(code string) string {
	var kept strings.Builder
	for {
		before, rest, found := strings.Cut(code, "__attribute__")
		kept.WriteString(before)
		if !found {
			return kept.String()
		}
		code = rest[closingParenthesis(rest):]
	}
}

// closingParenthesis returns the position after the first balanced group.
func closingParenthesis(code string) int {
	depth, quoted := 0, false
	for i := 0; i < len(code); i++ {
		switch c := code[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case c == '(' && !quoted:
			depth++
		case c == ')' && !quoted:
			depth--
			if depth == 0 {
				return i + 1
			}
		}
	}
	return len(code)
}
