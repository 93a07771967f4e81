package page

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"commlens/profiler/internal/fabric/server/api"
	"commlens/profiler/internal/runtest"
)

// documents pairs each JSON document that the views read with the Go value that
// it is encoded from.
var documents = map[string]any{
	"RunData": struct {
		data
		Sources map[string]excerpt `json:"sources"` // Render adds it
	}{},
	"api.Status": api.Status{}, "api.Topology": api.Topology{}, "api.State": api.State{}, "api.Series": api.Series{},
	"api.Links": api.Links{}, "api.Link": api.Link{}, "api.Route": api.Route{}, "api.Alerts": api.Alerts{},
	"api.Jobs": api.Jobs{}, "api.Job": api.Job{}, "api.Rank": api.Rank{}, "api.Nodes": api.Nodes{}, "api.Node": api.Node{},
}

// The .d.ts files may leave out keys that no view reads. What they do declare,
// Go must write, and with that type.
func TestTypeScriptDeclaresWhatGoWrites(t *testing.T) {
	tsc := os.Getenv("TEST_TSC")
	if tsc == "" {
		t.Skip("`make lint-web` runs this, with the TypeScript compiler in TEST_TSC")
	}
	var source strings.Builder
	// Without this, a misspelt optional key would pass.
	source.WriteString("type AllKeys<T> = T extends object ? { [K in keyof T]-?: AllKeys<T[K]> } : T;\n")
	for i, name := range slices.Sorted(maps.Keys(documents)) {
		fmt.Fprintf(&source, "declare const go%d: %s;\n", i, typeScriptOf(t, reflect.TypeOf(documents[name])))
		fmt.Fprintf(&source, "const declared%d: %s = go%[1]d;\n", i, name)
		fmt.Fprintf(&source, "const keys%d: AllKeys<%s> = {} as AllKeys<typeof go%[1]d>;\n", i, name)
	}
	path := filepath.Join(t.TempDir(), "go.ts")
	runtest.Check(t, os.WriteFile(path, []byte(source.String()), 0o666))
	command := exec.CommandContext(t.Context(), tsc, "--noEmit", "--strict", "--lib", "es2023", "--skipDefaultLibCheck",
		"web/report/data.d.ts", "web/fabric/answers.d.ts", path)
	if output, err := command.CombinedOutput(); err != nil {
		t.Errorf("the .d.ts files disagree with the Go types: %v\n%s", err, output)
	}
}

// typeScriptOf describes what encoding/json writes for a type. A Go type does not
// say whether a pointer, slice or map can be nil, so of these only a pointer to a
// number or a text counts as nullable.
func typeScriptOf(t *testing.T, of reflect.Type, enclosing ...reflect.Type) string {
	switch of {
	case reflect.TypeFor[api.Number]():
		return "(number | null)"
	case reflect.TypeFor[time.Time]():
		return "string"
	}
	switch zero := reflect.Zero(of); {
	case zero.CanInt() || zero.CanUint() || zero.CanFloat():
		return "number"
	case of.Kind() == reflect.String:
		return "string"
	case of.Kind() == reflect.Bool:
		return "boolean"
	case of.Kind() == reflect.Slice || of.Kind() == reflect.Array:
		return typeScriptOf(t, of.Elem(), enclosing...) + "[]"
	case of.Kind() == reflect.Map:
		return "Record<string, " + typeScriptOf(t, of.Elem(), enclosing...) + ">"
	case of.Kind() == reflect.Pointer && of.Elem().Kind() == reflect.Struct:
		return typeScriptOf(t, of.Elem(), enclosing...)
	case of.Kind() == reflect.Pointer:
		return "(" + typeScriptOf(t, of.Elem(), enclosing...) + " | null)"
	case of.Kind() == reflect.Struct:
		return typeScriptOfStruct(t, of, enclosing...)
	}
	t.Fatalf("%v has no TypeScript form", of)
	return ""
}

func typeScriptOfStruct(t *testing.T, of reflect.Type, enclosing ...reflect.Type) string {
	if slices.Contains(enclosing, of) {
		return "unknown" // it holds itself
	}
	// Of two fields with one key, the less deeply embedded is written.
	fields := map[string]reflect.StructField{}
	for _, field := range reflect.VisibleFields(of) {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		other, taken := fields[key]
		if key != "" && key != "-" && (!taken || len(field.Index) < len(other.Index)) {
			fields[key] = field
		}
	}
	var members []string
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		field := fields[key]
		if strings.Contains(field.Tag.Get("json"), ",omit") {
			key += "?"
		}
		members = append(members, key+": "+typeScriptOf(t, field.Type, append(enclosing, of)...))
	}
	return "{ " + strings.Join(members, "; ") + " }"
}
