package report

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"reflect"
)

// Schema numbers the layout of all JSON output. Keys are only ever added.
const Schema = 1

// JSON writes one object that holds "schema" and the fields of each struct in
// parts. A list of records has one to a line, and is encoded as it is written,
// since a matrix can have millions.
func JSON(w io.Writer, parts ...any) error {
	out := &jsonWriter{Writer: bufio.NewWriter(w)}
	out.text(fmt.Sprintf("{\n  \"schema\": %d", Schema))
	for _, part := range parts {
		value := reflect.Indirect(reflect.ValueOf(part))
		for _, field := range reflect.VisibleFields(value.Type()) {
			if key := field.Tag.Get("json"); key != "" && key != "-" {
				out.text(fmt.Sprintf(",\n  %q: ", key))
				out.field(value.FieldByIndex(field.Index))
			}
		}
	}
	out.text("\n}\n")
	if out.err != nil {
		return out.err
	}
	return out.Flush()
}

// jsonWriter keeps the first error.
type jsonWriter struct {
	*bufio.Writer
	err error
}

func (w *jsonWriter) text(text string) {
	if w.err == nil {
		_, w.err = w.WriteString(text)
	}
}

func (w *jsonWriter) value(value reflect.Value) {
	encoded, err := json.Marshal(value.Interface())
	if w.err == nil {
		w.err = err
	}
	w.text(string(encoded))
}

func (w *jsonWriter) field(value reflect.Value) {
	switch {
	case value.Kind() == reflect.Slice && value.Len() == 0:
		w.text("[]")
	case value.Kind() == reflect.Slice && value.Type().Elem().Kind() == reflect.Struct:
		separator := "[\n    "
		for i := range value.Len() {
			w.text(separator)
			w.value(value.Index(i))
			separator = ",\n    "
		}
		w.text("\n  ]")
	default:
		w.value(value)
	}
}
